"""`display` and `displayHTML`, and the MIME bundle of any value."""

from __future__ import annotations

import base64
import io
import json
import sys
import uuid
from collections.abc import Mapping
from typing import Any

from ..codec.values import is_instance
from ..protocol import DisplayEvent, ResultEvent
from ..spark import frame_outputs
from . import capture, file_listing, handles

REPR_METHODS = {
    "_repr_html_": "text/html",
    "_repr_markdown_": "text/markdown",
    "_repr_latex_": "text/latex",
    "_repr_svg_": "image/svg+xml",
    "_repr_png_": "image/png",
    "_repr_jpeg_": "image/jpeg",
    "_repr_pdf_": "application/pdf",
    "_repr_json_": "application/json",
    "_repr_javascript_": "application/javascript",
}


def emit_event(event_type: str, event: Mapping[str, object]) -> None:
    capture.drain_pipes()
    if log := capture.get_current_log():
        log.write_event(event_type, event)


class DisplayHandle:
    def __init__(self, display_id: str) -> None:
        self.display_id = display_id

    def update(self, value: object, **options: Any) -> None:
        display(value, display_id=self.display_id, update=True, **options)


def display(
    *values: Any, raw: bool = False, display_id: Any = None, update: bool = False, **options: Any
) -> DisplayHandle | None:
    """Shows values in the notebook: a DataFrame as a table, or with summary=True as a profile of its columns.

    With chart="bar", "line", "scatter" or "histogram", it shows a chart of all rows. x, y and series name columns, and
    agg is "sum", "mean", "min", "max", "count" or "count_distinct".
    """
    display_id = uuid.uuid4().hex if display_id is True else display_id
    for value in values:
        data = value if raw else frame_outputs.build_frame_bundle(value, register=handles.register_frame, **options)
        data = file_listing.build_listing_bundle(value) if data is None else data
        content = format_value(value) if data is None else ResultEvent(data=_encode_bundle(data), metadata={})
        emit_event("display", DisplayEvent(id=str(display_id or ""), update=bool(update), **content))
    return DisplayHandle(display_id) if display_id and not update else None


def update_display(value: object, *, display_id: str, **options: Any) -> None:
    DisplayHandle(display_id).update(value, **options)


def displayHTML(html: str) -> None:
    """Shows HTML in the notebook."""
    display({"text/html": str(html), "text/plain": "<HTML>"}, raw=True)


def clear_output(wait: bool = False) -> None:
    emit_event("clear", {"wait": bool(wait)})


def format_value(value: Any) -> ResultEvent:
    if is_instance(value, "matplotlib.figure", "Figure"):
        image = io.BytesIO()
        value.savefig(image, format="png", bbox_inches="tight")
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close(value)  # Otherwise it is displayed again when the cell finishes.
        return ResultEvent(data=_encode_bundle({"text/plain": repr(value), "image/png": image.getvalue()}), metadata={})
    if is_instance(value, "plotly.basedatatypes", "BaseFigure"):
        html = value.to_html(full_html=False, include_plotlyjs="cdn", default_height=450)
        chart = {"application/vnd.plotly.v1+json": json.loads(value.to_json())}
        return ResultEvent(data={"text/plain": "<Plotly figure>", "text/html": html, **chart}, metadata={})
    data, metadata = _call_repr(value, "_repr_mimebundle_", include=None, exclude=None)
    data, metadata = dict(data or {}), dict(metadata or {})
    for method, mime in REPR_METHODS.items():
        if mime not in data:
            data[mime], metadata[mime] = _call_repr(value, method)
    if "text/plain" not in data:
        data["text/plain"] = repr(value)
    return ResultEvent(data=_encode_bundle(data), metadata=_encode_bundle(metadata))


def _call_repr(value: Any, method: str, **arguments: Any) -> tuple[Any, Any]:
    # Checked on the type, since JVM objects and Spark columns have every attribute.
    if not hasattr(type(value), method):
        return None, None
    try:
        result = getattr(value, method)(**arguments)
    except NotImplementedError:
        return None, None
    return result if isinstance(result, tuple) else (result, None)


def _encode_bundle(data: dict[str, Any]) -> dict[str, Any]:
    items = ((mime, body) for mime, body in data.items() if body is not None)
    return {mime: base64.b64encode(body).decode() if isinstance(body, bytes) else body for mime, body in items}
