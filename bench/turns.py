"""Lets kernels take turns on one machine, so that none is timed under worse conditions than another."""

import statistics
import time

import psutil

IDLE_SAMPLE_SECONDS = 0.05
IDLE_TIMEOUT_SECONDS = 3
# Of one core.
MAX_IDLE_PERCENT = 25


def rotate_turn[T](participants: list[T], turn: int) -> list[T]:
    """Returns the order of a turn. The next participant is first in the next turn."""
    first = turn % len(participants)
    return participants[first:] + participants[:first]


def wait_for_idle_cores() -> None:
    """A JVM compiles and collects garbage after its cell has ended, which would slow the next kernel's."""
    deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
    while sum(psutil.cpu_percent(IDLE_SAMPLE_SECONDS, percpu=True)) > MAX_IDLE_PERCENT and time.monotonic() < deadline:
        pass


def compute_speedup(our_seconds: list[float], peer_seconds: list[float]) -> float:
    """Returns the median ratio of the readings of one turn, which a drift in the machine's speed affects least."""
    return statistics.median(peer / ours for ours, peer in zip(our_seconds, peer_seconds, strict=False))
