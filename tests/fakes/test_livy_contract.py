"""Contract tests of Apache Livy's behavior. They run on the fake or, with LIVY_HOME, on a real Livy."""

import pytest
from fakes.livy_client import Livy
from harness.fakes import start_fake
from harness.user import User
from harness.waiting import wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_fake("livy", User(tmp_path_factory.mktemp("user"))) as server:
        yield server


@pytest.fixture(scope="module")
def livy(server):
    return Livy(server, server.url, {"X-Requested-By": "test"})


@pytest.fixture(scope="module")
def session(livy):
    conf = {"livy.rsc.job-cancel.timeout": "2s", "spark.example.secret": "hunter2", "spark.example.number": 5}
    return livy.start_session({"kind": "pyspark", "name": "contract", "conf": conf})


def test_invalid_requests_are_rejected(server, livy):
    assert server.send_request("POST", server.url + "/sessions", {}).status == 400  # No X-Requested-By.
    for root, request, expected_message in [
        ("/sessions", {"tags": {}}, b"Unrecognized field"),
        ("/sessions", {"Name": "a"}, b"Unrecognized field"),
        ("/sessions", {"conf": {"spark.archives": "a.zip"}}, b"is not absolute"),
        ("/sessions", {"ttl": "1.5m"}, b"Invalid time string"),
        ("/sessions", {"conf": {"spark.master": "yarn"}}, b"Blacklisted"),
        ("/batches", {}, b"File is required"),
        ("/batches", {"file": "job.py"}, b"is not absolute"),
        ("/batches", {"file": "/srv/job.py"}, b"cannot be added to user sessions"),
    ]:
        response = livy.call("POST", root, request)
        assert response.status == 400 and expected_message in response.body, request
    assert livy.call("GET", "/sessions/99").json() == {"msg": "Session '99' not found."}


def test_failed_session_retains_log_and_name(livy):
    request = {"name": "too-small", "driverMemory": "1k"}
    assert livy.call("POST", "/sessions", request).status == 201
    wait_until(lambda: livy.get_json("/sessions/too-small/state")["state"] == "dead")
    log = livy.get_json("/sessions/too-small/log")["log"]
    assert log[0] == "stdout: " and "\nstderr: " in log and "Too small maximum heap" in "".join(log)

    duplicate = livy.call("POST", "/sessions", request)
    assert duplicate.status == 400 and b"Duplicate session name" in duplicate.body
    assert livy.call("POST", "/sessions/too-small/statements", {"code": "1", "kind": "pyspark"}).status == 500
    assert livy.call("GET", "/sessions/too-small/statements/0").status == 400
    page = livy.get_json("/sessions?from=0&size=0")
    assert page["total"] >= 1 and page["sessions"] == []
    assert livy.call("DELETE", "/sessions/too-small").json() == {"msg": "deleted"}
    assert livy.call("GET", "/sessions/too-small").status == 404


@pytest.mark.extended
def test_batch_merges_output_streams_and_is_not_found_after_delete(server, livy):
    script = server.details["staging"] + "/fails.py"
    server.put(script, b"import sys; sys.exit(f'failed on {sys.argv[1:]}')")
    created = livy.call("POST", "/batches", {"file": script, "args": ["a b"]})
    assert created.status == 201 and created.json()["state"] in ("starting", "running")
    path = created.headers["Location"]
    assert livy.wait_until_stable(path)["state"] == "dead"
    log = livy.get_json(path + "/log?from=0")["log"]
    assert log.index("failed on ['a b']") < log.index("\nstderr: ")
    livy.call("DELETE", path).assert_success()
    assert livy.call("GET", path + "/log").status == 404


def test_heartbeat_timeout_deletes_session(livy):
    livy.call(
        "POST", "/sessions", {"name": "silent", "driverMemory": "1k", "heartbeatTimeoutInSecond": 1}
    ).assert_success()
    wait_until(lambda: "silent" not in [item["name"] for item in livy.get_json("/sessions")["sessions"]])


def test_conf_is_applied_and_echoed(livy, session):
    assert livy.call("POST", "/sessions/contract/connect").json()["conf"]["spark.example.secret"] == "hunter2"
    assert session.run_for_text("spark.conf.get('spark.example.number'), sc.appName") == "('5', 'contract')"


def test_invalid_statement_requests_are_rejected(livy, session):
    for status, method, route, body in [
        (400, "POST", "", {"code": "1", "sourceId": "a"}),
        (500, "POST", "", {"code": "1", "kind": "cobol"}),
        (500, "POST", "", {}),
        (400, "GET", "/last", None),
        (404, "GET", "/999", None),
        (200, "POST", "/999/cancel", None),
    ]:
        assert livy.call(method, f"{session.path}/statements{route}", body).status == status, (route, body)


def test_python_shell_evaluation_semantics(session):
    assert session.run_for_text("for i in range(3): i") == "0\n1\n2"
    assert session.run_for_text("1\n5;") == "5"
    assert session.run_for_text("__name__, type(sqlContext).__name__") == "('builtins', 'SQLContext')"
    assert session.run_for_text("import sys; print('b  ', file=sys.stderr); print('a')") == "a\nb"
    # Each statement is compiled separately, so the future import does not apply to the next one.
    assert session.run_for_text(
        "from __future__ import annotations\ndef f(x: int): pass\nf.__annotations__['x']"
    ) == repr(int)
    assert session.run("x = {'a': 1}\n%json x")["data"] == {"application/json": {"a": 1}}
    assert session.run("%time 1")["ename"] == "UnknownMagic"
    assert session.run("input()")["ename"] == "EOFError"


def test_error_discards_output_and_exception_chain(session):
    output = session.run("print('lost')\ntry: 1/0\nexcept Exception as cause: raise KeyError('k') from cause")
    assert (output["status"], output["ename"], output["evalue"]) == ("error", "KeyError", "'k'")
    assert output["traceback"] == ["Traceback (most recent call last):\n", "KeyError: 'k'\n"]
    assert session.run_for_text("2") == "2"


def test_streams_are_replaced_after_each_success(session):
    session.run_for_text("import sys; previous_stdout = sys.stdout")
    assert session.run_for_text("previous_stdout.closed, hasattr(sys.stdout, 'buffer')") == "(True, False)"
    assert session.run("sys.stdout.fileno()")["ename"] == "UnsupportedOperation"


def test_implicit_statement_sets_job_group_on_pooled_connection(session):
    session.run_for_text("import threading; sc.setJobGroup('mine', '')")
    code = """
groups = []
thread = threading.Thread(target=lambda: groups.append(sc.getLocalProperty("spark.jobGroup.id")))
thread.start(); thread.join()
print(*groups)"""
    output = session.run(code)
    assert output["data"]["text/plain"] == str(output["execution_count"])


def test_cancel_stops_spark_jobs(session):
    statement_id = session.submit("import time; sc.parallelize([0, 600], 2).foreach(time.sleep)")
    wait_until(lambda: session.get_statement(statement_id)["progress"] == 0.5)
    assert session.cancel(statement_id) == {"msg": "canceled"}
    assert "cancelled" in wait_until(lambda: session.get_statement(statement_id)["output"])["evalue"]
    assert session.get_statement(statement_id)["state"] == "cancelled"


@pytest.mark.extended
def test_cancelled_python_statement_continues_and_blocks_queue(session, tmp_path):
    release = tmp_path / "release"
    blocking = session.submit(f"import os, time\nwhile not os.path.exists({str(release)!r}): time.sleep(0.05)\nran = 1")
    cancelled, queued = session.submit("ran = 2"), session.submit("select 1", "sql")
    wait_until(lambda: session.get_statement(blocking)["state"] == "running")
    session.cancel(cancelled)
    session.cancel(blocking)
    wait_until(lambda: session.get_statement(blocking)["state"] == "cancelled")
    assert [session.get_statement(statement_id)["state"] for statement_id in (cancelled, queued)] == [
        "cancelled",
        "waiting",
    ]
    release.touch()
    assert session.run_for_text("ran") == "1"


def test_sql_result_is_limited_to_1000_rows(session):
    table = session.run("select id, null as nothing from range(1500)", "sql")["data"]["application/json"]
    assert [field["name"] for field in table["schema"]["fields"]] == ["id", "nothing"]
    assert table["data"] == [[row_id, None] for row_id in range(1000)]
    assert session.run("select double('nan'), x'41ff'", "sql")["data"]["application/json"]["data"] == [[None, [65, -1]]]
    assert "PARSE_SYNTAX_ERROR" in session.run("select 1; select 2", "sql")["evalue"]


@pytest.mark.extended
def test_scala_runs_line_by_line_in_shared_spark_session(session):
    session.run_for_text("spark.range(4).createOrReplaceTempView('shared')")
    code = 'val total = spark.table("shared").rdd.map(_.getLong(0) * 2).sum()\nprintln("日本") // A comment.'
    # Scala 2.13 prefixes a result with "val".
    assert session.run_for_text(code, "spark").removeprefix("val ") == "total: Double = 12.0\n日本\n"
    failed = session.run('println("lost")\nList(1)\n.size', "spark")
    assert failed["status"] == "error" and "illegal start of definition" in str(failed)
    assert "lost" not in str(failed)
    assert session.run("List(1,", "spark")["evalue"] == "incomplete statement"
    assert "total" in session.post("/completion", {"code": "tot", "kind": "spark", "cursor": 3})["candidates"]
    assert session.post("/completion", {"code": "spa", "kind": "pyspark", "cursor": 3})["candidates"] == []


def test_only_100_statements_are_retained(livy, session):
    statement_ids = [session.submit("pass") for _ in range(101)]
    session.wait_for_output(statement_ids[-1])
    assert livy.call("GET", f"{session.path}/statements/{statement_ids[0]}").status == 404
    page = livy.get_json(f"{session.path}/statements?order=desc&size=2")
    assert page["total_statements"] == 100
    assert [statement["id"] for statement in page["statements"]] == [statement_ids[-1], statement_ids[-2]]


def test_output_is_limited_to_20_million_characters(session):
    assert len(session.run_for_text("print('x' * 19_900_000)")) == 19_900_000
    assert "exceeds the maximum length" in session.run("print('x' * 20_100_000)")["evalue"]


def test_writing_to_descriptor_1_desynchronizes_responses_and_shell_can_exit(server, livy, session):
    """This makes the shared session unusable, so it must be the last test that uses it."""
    assert "JsonParseException" in session.run("import os; _ = os.write(1, b'stray\\n')")["ename"]
    assert session.run_for_text("'late'") == ""  # The response to setJobGroup: responses are now offset by one.
    session.run("import sys; sys.stdout = None")
    assert session.run("1")["status"] == "error"
    wait_until(
        lambda: session.run("1")["status"] == "error" and livy.get_json(session.path)["state"] in ("error", "dead")
    )

    assert livy.call("POST", session.path + "/interrupt").json() == {"msg": "interrupted"}
    wait_until(lambda: not server.list_sessions())


def test_start_fake_fails_with_broken_livy_home(user, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("LIVY_HOME", str(tmp_path))
    with pytest.raises(AssertionError, match="did not start"), start_fake("livy", user):
        pass
    assert "is not a working Livy installation" in capfd.readouterr().err
