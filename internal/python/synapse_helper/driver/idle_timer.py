"""Stops a session in which no cell has run for its idle timeout, whether or not a kernel is connected."""

import signal
import threading
import time
from typing import Callable

from ..jvm import application
from .diagnostics import log_errors, log_message
from .runners import InlineRunner

CHECK_INTERVAL = 1.0


class IdleTimer:
    def __init__(self, runner: InlineRunner, timeout: float, stop_session: Callable[[], None]) -> None:
        self._runner = runner
        self._timeout = timeout
        self._stop_session = stop_session
        self._expired = False
        self.is_enforced = timeout > 0 and self._start()

    def reset(self) -> None:
        self._runner.last_active_time = time.monotonic()

    def _start(self) -> bool:
        if self._runner.is_threaded:
            threading.Thread(target=self._poll_timeout, name="synapse-idle", daemon=True).start()
            return True
        if threading.current_thread() is not threading.main_thread():
            return False
        signal.signal(signal.SIGALRM, lambda *_: self._check_timeout())
        signal.setitimer(signal.ITIMER_REAL, CHECK_INTERVAL, CHECK_INTERVAL)
        return True

    def _poll_timeout(self) -> None:
        while not self._expired:
            time.sleep(CHECK_INTERVAL)
            self._check_timeout()

    def _is_idle(self) -> bool:
        return not self._runner.running_task and time.monotonic() - self._runner.last_active_time > self._timeout

    def _check_timeout(self) -> None:
        if self._expired or not self._is_idle():
            return
        with log_errors("check for a Scala statement"):
            if application.is_scala_running():  # Scala cells run outside the helper.
                self.reset()
        if self._is_idle():
            self._expired = True
            log_message(f"No cell has run for the idle timeout of {self._timeout:g} s, so the session stops.")
            self._stop_session()
