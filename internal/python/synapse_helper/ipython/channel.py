"""The undisplayed widget through which tables query the kernel. The Go process replies to its messages."""

import contextlib
from typing import Any

_widget: Any = None


def _is_open() -> bool:
    return _widget is not None and _widget.comm is not None


def open_channel(channel_id: str, loader: str) -> None:
    """Creates the widget, with the ES module `loader`, unless it is open."""
    global _widget
    if _is_open():
        return
    # With anywidget absent or broken, a table has its saved rows and a notice, and its cell must not fail.
    with contextlib.suppress(Exception):
        import anywidget
        import traitlets

        class TableChannel(anywidget.AnyWidget):
            _esm = loader
            channel = traitlets.Unicode(channel_id).tag(sync=True)

        _widget = TableChannel()


def request_session_check() -> None:
    """Has the page check that a session exists, so that tables report at once that theirs has stopped."""
    if _is_open():
        _widget.send({"type": "check_session"})
