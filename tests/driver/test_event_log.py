"""EventLog, Task and the message framing."""

import datetime as dt
import threading

import numpy as np
import pytest
from helper_client import parse_events
from synapse_helper import wire
from synapse_helper.driver import event_log
from synapse_helper.driver.event_log import EventLog
from synapse_helper.driver.task import Task


def read_events(log):
    return parse_events(log.read(0, 1 << 30, 0)[1])


def test_read_returns_the_same_bytes_for_any_split_and_on_repeats():
    log = EventLog()
    for stream, text in [("stdout", "a"), ("stdout", "b"), ("stderr", "日本")]:
        log.write_text(stream, text)
    log.write_event("clear", {"wait": True})
    log.close({})
    log.write_text("stdout", "after the close")
    _, data = log.read(0, 1 << 20, 0)
    summary = [(event["type"], event["body"].decode()) for event in parse_events(data)]
    assert summary == [("text", "ab"), ("text", "日本"), ("clear", ""), ("done", "")]
    assert b"".join(log.read(offset, 7, 0)[1] for offset in range(0, len(data), 7)) == data
    assert log.delivered


def test_read_waits_for_an_event():
    log = EventLog()
    threading.Timer(0.05, log.close, [{"interrupted": True}]).start()
    assert parse_events(log.read(0, 1024, 60)[1])[0]["interrupted"]


def test_read_evicts_what_is_beyond_the_replay_window(monkeypatch):
    monkeypatch.setattr(event_log, "REPLAY_BYTES", 300)
    log = EventLog()
    for index in range(10):
        log.write_chunk(str(index), bytes(100), wait_for_reader=False)
    log.read(len(log.read(0, 1 << 20, 0)[1]), 1, 0)
    offset, data = log.read(0, 1 << 20, 0)
    assert offset == log.start_offset > 0
    assert [event["name"] for event in parse_events(data)] == ["8", "9"]


def test_write_text_sends_the_tail_of_a_flood_and_counts_the_rest(monkeypatch):
    monkeypatch.setattr(event_log, "MAX_TEXT_LENGTH", 100)
    monkeypatch.setattr(event_log, "MAX_TAIL_LENGTH", 10)
    log = EventLog()
    log.write_text("stdout", "x" * 990 + "0123456789")
    log.close({})
    head, dropped, tail, _ = read_events(log)
    assert (head["body"], dropped["characters"], tail["body"]) == (b"x" * 100, 890, b"0123456789")


def test_unread_limit_drops_displays_and_times_out_a_transfer(monkeypatch):
    monkeypatch.setattr(event_log, "MAX_UNREAD_BYTES", 100)
    monkeypatch.setattr(event_log, "READER_TIMEOUT", 0.05)
    log = EventLog()
    log.write_chunk("frame", bytes(200), wait_for_reader=True)
    log.write_event("display", {})
    with pytest.raises(TimeoutError):
        log.write_chunk("frame", bytes(200), wait_for_reader=True)
    chunk, dropped = read_events(log)
    assert (chunk["last"], dropped["displays"]) == (False, 1)


def test_set_progress_sends_only_the_latest_change():
    log = EventLog()
    for job_count in (1, 2):
        log.set_progress({"jobs": [], "job_count": job_count})
    assert [event["job_count"] for event in read_events(log)] == [2]
    log.set_progress({"jobs": [], "job_count": 2})
    assert len(read_events(log)) == 1


def test_receive_part_completes_once_for_reordered_and_repeated_parts():
    message, task = wire.pack_message({"kind": "python"}, b"payload"), Task("client", 1)
    parts = [(20, None), (20, None), (0, 10), (10, 20), (0, None)]
    results = [task.receive_part(message[start:end], start, len(message)) for start, end in parts]
    assert results == [False, False, False, True, False]
    assert (task.spec["kind"], task.payload) == ("python", b"payload")


def test_receive_part_ignores_a_task_that_was_interrupted_during_its_upload():
    message, task = wire.pack_message({"kind": "python"}), Task("client", 1)
    task.finish({"interrupted": True})
    assert not task.receive_part(message, 0, len(message))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([float("nan"), -float("inf"), 1.5], [None, None, 1.5]),
        ({(1, 2): {3}, "day": dt.date(2024, 2, 29)}, {"(1, 2)": [3], "day": "2024-02-29"}),
        ({np.int64(1): np.array([np.nan, 2], "f4")}, {"1": [None, 2.0]}),
        ("日本\udcff\n", "日本?\n"),
    ],
)
def test_pack_message_writes_strict_json(value, expected):
    assert wire.unpack_message(wire.pack_message({"value": value}, b"\n")) == ({"value": expected, "bytes": 1}, b"\n")
