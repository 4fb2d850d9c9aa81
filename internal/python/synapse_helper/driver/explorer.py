"""The operations that a displayed table requests. The Go package internal/explore defines their results."""

from __future__ import annotations

import json
import threading
from collections import OrderedDict
from typing import Any, Callable

from pyspark.errors import AnalysisException

from ..jvm import application, dataframes
from ..spark import charts, profiles, tables, views
from . import wrangle
from .explore_request import ExploreRequest

MAX_PAGERS = 6

_pagers: OrderedDict[str, views.Pager] = OrderedDict()
_pagers_lock = threading.Lock()


class InvalidConditionError(Exception):
    """The kernel recognizes this class by its name."""


def _describe_frame(request: ExploreRequest) -> dict[str, Any]:
    fields, headers = dataframes.get_schema(request.frame)["fields"], tables.describe_columns(request.frame)[1]
    return {
        "columns": headers,
        "is_orderable": list(map(tables.is_orderable, headers)),
        "text_sql": [tables.build_text_sql(tables.quote_name(item["name"]), item["type"]) for item in fields],
        "is_renamed": request.handle.is_renamed,
        "library": request.handle.library,
        "has_index": request.handle.has_index,
        "is_series": request.handle.is_series,
        "has_non_float_nulls": request.handle.has_non_float_nulls,
        "variable": request.find_variable(),
        "statement": request.handle.statement,
    }


def _filter_frame(request: ExploreRequest) -> Any:
    condition = request.arguments["condition"]
    try:
        return request.frame.where(condition) if condition else request.frame
    except AnalysisException as error:
        raise InvalidConditionError(application.describe_error(error)[0]) from None


def _build_view(request: ExploreRequest) -> Any:
    sort = request.arguments["sort"]
    return views.sort_frame(_filter_frame(request), sort, json.loads(request.handle.fetched_json) if sort else [])


def _get_pager(request: ExploreRequest, should_refresh: bool = False) -> views.Pager:
    condition, sort = request.arguments["condition"], request.arguments["sort"]
    key, is_default = json.dumps([request.handle_id, condition, sort]), not condition and not sort
    with _pagers_lock:
        pager = None if should_refresh and not is_default else _pagers.get(key)
    pager = pager or views.Pager(_build_view(request), json.loads(request.handle.fetched_json) if is_default else [])
    with _pagers_lock:
        evicted = [_pagers.pop(key, None)]
        _pagers[key] = pager
        if len(_pagers) > MAX_PAGERS:
            evicted.append(_pagers.popitem(last=False)[1])
    for other in evicted:
        if other and other is not pager:
            other.release()
    return pager


def _fetch_rows(request: ExploreRequest) -> dict[str, Any]:
    offset = request.arguments["offset"]
    # A view starts again at its first row, since the data under the frame may have changed.
    return _get_pager(request, should_refresh=offset == 0).fetch_table(offset)


def _compute_statistics(request: ExploreRequest) -> dict[str, Any]:
    frame, _, references, _ = tables.describe_columns(_filter_frame(request))
    return profiles.compute_statistics(frame.selectExpr(references[request.arguments["column"]]))


def _compute_chart(request: ExploreRequest) -> dict[str, Any]:
    chart = charts.compute_chart(_filter_frame(request), request.arguments["spec"])
    return {**chart, "variable": request.find_variable()}


OPERATIONS: dict[str, Callable[[ExploreRequest], object]] = {
    "describe": _describe_frame,
    "rows": _fetch_rows,
    "cell": lambda request: _get_pager(request).fetch_cell(request.arguments["offset"], request.arguments["column"]),
    "count": lambda request: _filter_frame(request).count(),
    "statistics": _compute_statistics,
    "chart": _compute_chart,
    "csv": lambda request: views.fetch_complete_rows(_build_view(request), **request.arguments["selection"]),
    **wrangle.OPERATIONS,
}
