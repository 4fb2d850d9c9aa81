"""Driver and the runners, through the protocol and with no JVM."""

import time
from contextlib import closing

import pytest
from helper_client import TRANSFER, Helper, RemoteTask
from synapse_helper import protocol, wire
from synapse_helper.codec import values


@pytest.fixture(scope="module")
def helper(tmp_path_factory):
    with closing(Helper(tmp_path_factory.mktemp("helper"))) as helper:
        yield helper


@pytest.fixture(scope="module")
def inline_helper(tmp_path_factory):
    with closing(Helper(tmp_path_factory.mktemp("helper"), thread_error="no threads")) as helper:
        yield helper


def make_statement(text, line=0, names=()):
    return {"parts": text.split("?"), "names": list(names), "line": line, "is_text": False}


def test_handle_request_runs_a_task_once_and_rejects_older_numbers(helper):
    helper.run_cell("runs = []")
    message = wire.pack_message({"kind": "python", **TRANSFER, "first_line": 1, "code": "runs.append(1)"})
    task = RemoteTask({"client": "repeating", "number": 2})
    for offset, end in [(10, None), (0, 10), (10, None), (0, None)]:
        helper.send_request(task.id, message[offset:end], part_offset=offset, task_bytes=len(message))
    helper.wait_until_done(task)
    reply, _ = helper.send_request({**task.id, "number": 1}, message, task_bytes=len(message))
    assert reply["superseded"]
    assert helper.evaluate("runs") == "[1]"


def test_status_reports_the_version_and_an_unread_cell_while_it_runs(helper):
    cell = helper.start_task("python", code="import time\ntime.sleep(600)")
    status = helper.run_task("status", client="queries").done["result"]
    assert status["protocol_version"] == protocol.VERSION
    assert status["unread"] == {**cell.id, "event_offset": 0}
    helper.send_request(cell.id, interrupt=True)
    assert helper.wait_until_done(cell).done["interrupted"]
    assert helper.run_task("status", client="queries").done["result"]["unread"] is None


def test_interrupt_task_drops_a_queued_task_and_leaves_the_running_one(helper):
    running = helper.start_task("python", code="import time\ntime.sleep(0.5)\norder = ['first']")
    queued = helper.start_task("python", client="other", code="order.append('second')")
    helper.send_request(queued.id, interrupt=True)
    assert helper.wait_until_done(queued).done["interrupted"]
    assert "interrupted" not in helper.wait_until_done(running).done
    assert helper.evaluate("order") == "['first']"


@pytest.mark.parametrize(
    "blocking_call",
    [
        "subprocess.run(['sleep', '600'])",
        "os.system('sleep 600')",
        "os.popen('sleep 600').read()",
        "pool.submit(subprocess.run, ['sleep', '600']).result()",
        "thread = threading.Thread(target=os.system, args=['sleep 600']); thread.start(); thread.join()",
        "child = forking.Process(target=time.sleep, args=[600]); child.start(); child.join()",
    ],
)
def test_interrupt_task_terminates_only_the_subprocesses_of_its_cell(helper, blocking_call):
    helper.run_cell("""
        import concurrent.futures, multiprocessing, os, subprocess, threading, time
        earlier, started = [subprocess.Popen(['sleep', '600'])], threading.Event()
        threading.Thread(target=lambda: started.wait() and earlier.append(subprocess.Popen(['sleep', '600']))).start()
        pool = concurrent.futures.ThreadPoolExecutor(1)
        pool.submit(int).result()
        forking = multiprocessing.get_context('fork')
    """)
    task = helper.interrupt_cell(f"started.set(); threading.Timer(0.3, print, ['started']).start()\n{blocking_call}")
    assert (task.done["interrupted"], task.done["abandoned_cells"]) == (True, [])
    assert (
        helper.evaluate("pool.submit(int).result(10), [process.poll() for process in earlier]") == "(0, [None, None])"
    )
    helper.run_cell("for process in earlier: process.kill(); process.wait()")


def test_interrupt_task_lets_cleanup_run_and_reports_its_error(helper):
    task = helper.interrupt_cell("""
        import os, time
        try:
            print('started'); time.sleep(600)
        finally:
            print(os.system('sleep 0.2; exit 3') >> 8)
            raise OSError('cleanup failed')
    """)
    assert task.done["interrupted"] and task.get_text() == "started\n3\n"
    assert task.get_text("stderr") == "After the interrupt, the cell raised OSError: cleanup failed\n"
    assert helper.evaluate("fake.cancel_count > 0") == "True"


def test_thread_runner_abandons_a_cell_that_catches_the_interrupt(helper):
    task = helper.interrupt_cell("""
        import time
        released = False
        while not released:
            try: print('running'); time.sleep(0.1)
            except KeyboardInterrupt: pass
    """)
    assert task.done["abandoned_cells"] == ["<cell>"]
    assert helper.run_cell("time.sleep(0.3); released = True; time.sleep(0.5)").get_text() == ""
    assert helper.run_cell("1").done["abandoned_cells"] == []


def test_thread_runner_logs_a_progress_error_without_failing_the_cell(helper):
    task = helper.run_cell("import time\nfake.progress = lambda: 1 / 0\ntime.sleep(1.5)\nfake.progress = None")
    assert "exceptions" not in task.done and task.get_text("stderr") == ""
    log = helper.log_path.read_text()
    assert log.count("Could not read the progress of Spark jobs") == 1 and "ZeroDivisionError" in log


def test_inline_runner_captures_output_and_errors(inline_helper):
    task = inline_helper.run_cell("import os\nprint('python')\nos.system('echo shell')\n1 / 0")
    assert (task.get_text(), task.exception["name"]) == ("python\nshell\n", "ZeroDivisionError")
    assert inline_helper.run_task("status").done["result"]["thread_error"] == "no threads"


def test_describe_failure_reports_a_terminated_jvm(helper):
    assert not helper.run_cell("1 / 0").done["jvm_terminated"]
    assert helper.run_cell("fake.jvm_terminated = True\n1 / 0").done["jvm_terminated"]
    helper.run_cell("fake.jvm_terminated = False")


def test_subprocess_host_exits_with_the_jvm_and_logs_the_cause(tmp_path):
    with closing(Helper(tmp_path)) as helper:
        helper.run_cell("import threading\nthreading.Timer(0.2, fake.jvm.kill).start()")
        assert helper.process.wait(30) == 1
        assert "The JVM was killed by signal 9." in helper.log_path.read_text()


def test_idle_timer_expires_only_without_a_running_cell_or_scala_statement(tmp_path):
    with closing(Helper(tmp_path, idle_timeout=0.5)) as helper:
        helper.run_cell("""
            import threading, time
            time.sleep(1.5)
            fake.scala_running = True
            threading.Timer(3, setattr, [fake, 'scala_running', False]).start()
        """)
        start_time = time.monotonic()
        assert helper.process.wait(30) == 0
        assert time.monotonic() - start_time > 2.2
        assert "idle timeout of 0.5 s" in helper.log_path.read_text()


def test_run_sql_numbers_lines_as_in_the_cell_and_names_the_failed_statement(helper):
    statements = [make_statement("select ?", names=["limit"]), make_statement("fail", line=2), make_statement("last")]
    helper.run_cell("limit = 5; fake.statements.clear()")
    assert helper.run_task("sql", statements=statements, first_line=2, quiet=True).exception["statement"] == 2
    assert helper.evaluate("fake.statements") == repr(["\nselect  5 ", "\n\n\nfail"])


def test_run_sql_binds_every_statement_before_it_runs_the_first(helper):
    helper.run_cell("unbindable = object(); fake.statements.clear()")
    for name, missing_variable in [("undefined", "undefined"), ("unbindable", "")]:
        statements = [make_statement("insert"), make_statement("select ?", names=[name])]
        exception = helper.run_task("sql", statements=statements, quiet=True).exception
        assert (exception["statement"], exception["missing_variable"]) == (2, missing_variable)
    assert helper.evaluate("fake.statements") == "[]"


def test_run_transfer_names_the_variable_that_fails(helper):
    exception = helper.run_cell("x, y = 1, len", outputs=["x", "y"]).exception
    assert exception["message"].startswith("Cannot transfer 'y'. A value of type builtins.")

    encoded = b"".join(values.encode_value(2, 1024))
    inputs = [{"name": "x", "size": len(encoded), "to_spark": False}, {"name": "y", "size": 3, "to_spark": False}]
    exception = helper.run_task("transfer", payload=encoded + b"bad", inputs=inputs).exception
    assert exception["message"].startswith("Cannot transfer 'y'.")
    assert helper.evaluate("x") == "1"


def test_display_accepts_json_with_nan(helper):
    task = helper.run_cell("from IPython.display import JSON\ndisplay(JSON({'mean': float('nan'), 'n': [1]}))")
    assert task.list_events("display")[0]["data"]["application/json"] == {"mean": None, "n": [1]}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("root = '/data/keep'\n!echo $root/cache {root}/cache", "/data/keep/cache /data/keep/cache\n"),
        ("names = !printf 'a\\nb\\n'\nprint(names, names.s)", "['a', 'b'] a b\n"),
        ("first, second = !echo 1; echo 2 >&2; exit 1\nprint(first, second)", "1 2\n"),
        ("def greet(name):\n    !echo $name\ngreet('local')", "local\n"),
        ("for index in range(2):\n    !echo {index + 1}", "1\n2\n"),
        ("!echo one \\\n  two\nprint('three')", "one two\nthree\n"),
        ("differs = 1 != 2\nprint(differs)", "True\n"),
    ],
)
def test_run_cell_translates_shell_lines(helper, code, expected):
    task = helper.run_task("python", code=code)
    assert (task.get_text(), task.done.get("exceptions")) == (expected, None)


def test_captured_lines_are_transferred_and_pickled_as_a_list(helper):
    task = helper.run_cell("import pickle\nlines = !echo a\nb'synapse' in pickle.dumps(lines)", outputs=["lines"])
    assert task.list_events("result")[0]["data"]["text/plain"] == "False"
    assert values.decode_value(b"".join(event["body"] for event in task.list_events("chunk"))) == ["a"]
