"""Makes Thread.start raise RuntimeError unless the caller is a module of Spark, or matplotlib's font cache."""

import sys
import threading

original_start = threading.Thread.start


def start_for_spark_only(thread: threading.Thread) -> None:
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if caller.partition(".")[0] not in ("pyspark", "py4j", "socketserver", "matplotlib"):
        raise RuntimeError("can't start new thread")
    original_start(thread)


threading.Thread.start = start_for_spark_only  # type: ignore[method-assign, assignment]
