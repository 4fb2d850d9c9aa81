"""notebookutils, redaction and the magics of a Spark cell, with no JVM."""

import json
import re
from contextlib import closing

import pytest
from harness.paths import ROOT
from helper_client import Helper

FAKE_NOTEBOOKS = """
    import time
    from synapse_helper.jvm import application, cell_jobs, workers
    from synapse_helper.utilities import host

    cell_jobs.prepare_thread = cell_jobs.cancel_tagged_jobs = workers.restart_workers = lambda *_: None
    application.create_spark_variables = lambda _: {"time": time, "trace": trace}
    SOURCES = {
        "echo": "trace.append(value); mssparkutils.notebook.exit(value)",
        "flaky": "trace.append('attempt'); assert trace.count('attempt') == 3",
        "fail": "1 / 0",
        "meet": "trace.append('arrived')\\nwhile len(trace) < 2: time.sleep(0.01)",
        "loop": "try:\\n    while True: time.sleep(0.01)\\nfinally: trace.append('stopped')",
        "guarded": "try: mssparkutils.notebook.exit(1)\\nexcept Exception: pass",
        "recursive": "mssparkutils.notebook.run('recursive')",
        "quit": "raise SystemExit(3)",
        "cancelled": "import asyncio; raise asyncio.CancelledError",
        "widget": "dbutils.widgets.text('len', 'default'); trace.append(len(''));"
                  "dbutils.notebook.exit(dbutils.widgets.getAll())",
    }

    def read_notebook(function, name, caller_path):
        cell = {"label": f"<{name}>", "code": SOURCES[name], "first_line": 1, "statements": [], "is_parameters": False}
        return {"name": name, "path": name, "cells": [{**cell, "is_parameters": True}, cell]}

    host.current.call_kernel, trace, notebook = read_notebook, [], notebookutils.notebook
"""
# A Hadoop file system that cannot append. It is interrupted at the write or rename with the number `interrupted_call`.
FAKE_OBJECT_STORE = """
    import io, posixpath
    from unittest.mock import Mock
    from synapse_helper.jvm import application

    class HadoopName(str):
        def toString(self): return str(self)
        def getFileSystem(self, conf): return store

    def count_call():
        global remaining_calls
        remaining_calls -= 1
        if remaining_calls == 0:
            raise KeyboardInterrupt

    def create_object(path, overwrite):
        def write_data(data):
            count_call()
            objects[path] += data
        objects[path] = b""
        return Mock(write=write_data)

    def rename_object(source, target):
        assert target not in objects
        objects[target] = objects.pop(source)
        count_call()
        return True

    def run_operation(operation, interrupted_call):
        global remaining_calls
        remaining_calls = interrupted_call
        objects.clear()
        objects.update({"/source": b"old new", "/target": b"old"})
        try:
            operation()
        except KeyboardInterrupt:
            pass
        return objects.get("/target"), len(objects)

    objects, gateway, fs = {}, Mock(), notebookutils.fs
    store = Mock(
        create=create_object, rename=rename_object, delete=lambda path, _: objects.pop(path, None),
        exists=objects.__contains__, isFile=objects.__contains__, hasPathCapability=lambda *_: False,
        open=lambda path: Mock(readNBytes=io.BytesIO(objects[path]).read),
        makeQualified=lambda path: HadoopName(posixpath.normpath(path)),
        getFileStatus=lambda _: Mock(isDirectory=lambda: False),
    )
    gateway.jvm.org.apache.hadoop.fs.Path = HadoopName
    gateway.jvm.org.apache.hadoop.io.IOUtils.copyBytes = lambda source, target, *_: target.write(source.readNBytes())
    vars(application).update(get_gateway=lambda: gateway, create_hadoop_conf=lambda _: None)
"""


@pytest.fixture(scope="module")
def shared_helper(tmp_path_factory):
    with closing(Helper(tmp_path_factory.mktemp("helper"))) as helper:
        helper.evaluate(FAKE_NOTEBOOKS + "    1")
        yield helper


@pytest.fixture
def helper(shared_helper):
    shared_helper.run_cell("trace.clear()")
    return shared_helper


def get_error(helper, code):
    exception = helper.run_cell(code).exception
    return f"{exception['name']}: {exception['message']}"


def test_utilities_load_at_first_use_and_a_pools_own_package_takes_precedence(tmp_path):
    (tmp_path / "notebookutils").mkdir()
    (tmp_path / "notebookutils" / "__init__.py").write_text("origin = 'pool'")
    (tmp_path / "notebookutils" / "mssparkutils.py").write_text("origin = 'pool'")
    with closing(Helper(tmp_path)) as helper:
        assert helper.evaluate("import sys; [name for name in sys.modules if name.endswith('utilities.fs')]") == "[]"
        helper.run_cell(f"sys.path.append({str(tmp_path)!r})")
        assert helper.evaluate("notebookutils.origin, mssparkutils.origin") == "('pool', 'pool')"
        assert get_error(helper, "import notebookutils.fs").startswith("ModuleNotFoundError")


def test_called_notebook_has_its_own_widgets(helper):
    helper.run_cell("dbutils.widgets.text('len', 'outer'); dbutils.widgets.text('other', '')")
    assert helper.evaluate("dbutils.notebook.run('widget', 0)") == repr("{'len': 'default'}")
    assert helper.evaluate("dbutils.notebook.run('widget', 60, {'len': 7})") == repr("{'len': '7'}")
    assert "keeps its earlier value" in helper.run_cell("dbutils.widgets.text('len', 'new')").get_text()
    assert helper.evaluate("dbutils.widgets.get('len')") == "'outer'"
    assert get_error(helper, "dbutils.widgets.removeAll(); dbutils.widgets.get('len')").startswith("InputWidgetNot")
    assert get_error(helper, "dbutils.notebook.run('loop', 0.1)").startswith("TimeoutError")
    assert "mount of dbutils needs Databricks" in get_error(helper, "dbutils.fs.mount('a', 'b')")


def test_export_accepts_exactly_the_functions_of_dbutils(helper):
    source = (ROOT / "internal" / "export" / "validation" / "dbutils.go").read_text(encoding="utf-8")
    accepted = re.search(r"dbutilsFunctions = strings\.Fields\(`([^`]*)`", source)[1].split()
    implemented = helper.evaluate("""
        from synapse_helper.utilities import databricks

        def list_functions(namespace, prefix):
            for name, member in vars(namespace).items():
                yield from [prefix + name] if callable(member) else list_functions(member, f"{prefix}{name}.")

        sorted(list_functions(databricks.dbutils, ""))
    """)
    assert implemented == repr(sorted(accepted))


def test_display_draws_a_file_listing_as_a_table(helper):
    task = helper.run_cell("""
        from synapse_helper.jvm import hadoop_files
        from synapse_helper.utilities import databricks
        entry = hadoop_files.FileInfo("file:/a", "a", 3, False, True, 7)
        display([entry] * 1001, [databricks.FileInfo("file:/b/", "b/", 0, 8)], [entry, 1], [])
    """)
    bundles = [event["data"] for event in task.list_events("display")]
    (truncated,), (complete,) = (bundle.values() for bundle in bundles[:2])
    assert truncated["rows"] == [["file:/a", "a", "3", "false", "true", "7"]] * 1000
    assert (truncated["more"], truncated["total"]) == (True, 1001)
    assert (complete["rows"], complete["more"]) == ([["file:/b/", "b/", "0", "8"]], False)
    assert complete["columns"][-1] == {"name": "modificationTime", "type": "bigint", "kind": "number"}
    assert [list(bundle) for bundle in bundles[2:]] == [["text/plain"]] * 2


def test_interrupt_does_not_truncate_or_lose_an_existing_file(tmp_path):
    # After the second rename, the previous content remains as a third object.
    expected = [(b"old", 2), (b"old", 2), (b"old new", 3), (b"old new", 2)]
    with closing(Helper(tmp_path)) as helper:
        helper.evaluate(FAKE_OBJECT_STORE + "    1")
        for call in ("append('/target', ' new')", "put('/target', 'old new', True)", "cp('/source', '/target')"):
            results = helper.evaluate(f"[run_operation(lambda: fs.{call}, number) for number in (1, 2, 3, 4)]")
            assert results == repr(expected), call
        assert helper.evaluate("run_operation(lambda: fs.mv('/source', '/target', overwrite=True), 1)") == "(b'old', 2)"


def test_every_spelling_is_the_same_function(helper):
    is_same = helper.evaluate("""
        import notebookutils.mssparkutils.fs, mssparkutils.fs
        from notebookutils.fs import ls
        from notebookutils.mssparkutils import *
        {ls, fs.ls, mssparkutils.fs.ls, notebookutils.mssparkutils.fs.ls} == {notebookutils.fs.ls}
    """)
    assert is_same == "True"
    assert "fs.mv(src" in helper.run_cell("mssparkutils.fs.help()").get_text()


@pytest.mark.parametrize(
    "code",
    [
        "mssparkutils.fs.mount('a', 'b')",
        "notebookutils.credentials.getConnectionStringOrCreds('a')",
        "from notebookutils.lakehouse import create; create('a')",
        "f'{notebookutils.nbResPath}/a'",
    ],
)
def test_other_calls_need_the_hosted_service(helper, code):
    error = get_error(helper, code)
    assert error.startswith("HostedServiceError: ") and "needs the hosted service" in error


def test_run_multiple_orders_retries_and_passes_exit_values(helper):
    activities = [
        {"name": "last", "path": "echo", "args": {"value": "@activity('first').exitValue()!"}, "dependencies": ["f"]},
        {"name": "f", "path": "flaky", "retry": 2, "dependencies": ["first"]},
        {"name": "first", "path": "echo", "args": {"value": 1}},
    ]
    results = helper.evaluate(f"notebook.runMultiple({{'activities': {activities}}})['last'], trace")
    assert results == "({'exitVal': '1!', 'exception': None}, [1, 'attempt', 'attempt', 'attempt', '1!'])"
    assert helper.evaluate("trace.clear(); list(notebook.runMultiple(['meet', 'meet']))") == "['0', '1']"


def test_run_multiple_reports_partial_results(helper):
    activities = [
        {"name": "bad", "path": "fail"},
        {"name": "next", "path": "echo", "args": {"value": "next"}, "dependencies": ["bad"]},
        {"name": "other", "path": "echo", "args": {"value": "other"}},
    ]
    results = helper.evaluate(f"""
        from notebookutils.common.exceptions import RunMultipleFailedException
        try:
            notebook.runMultiple({{'activities': {activities}, 'concurrency': 1}})
        except RunMultipleFailedException as error:
            results = [(type(item["exception"]).__name__, item["exitVal"]) for item in error.result.values()]
        results, trace
    """)
    assert results == "([('ZeroDivisionError', ''), ('RuntimeError', ''), ('NoneType', 'other')], ['other'])"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("notebook.run('fail')", "ZeroDivisionError"),
        ("notebook.run('quit')", "RuntimeError: <quit> called sys.exit(3)"),
        ("notebook.run('cancelled', 5)", "CancelledError"),
        ("notebook.run('recursive')", "RecursionError: recursive was not run"),
        ("notebook.runMultiple({'activities': [{'path': 'loop'}], 'timeoutInSeconds': 0.1})", "timeoutInSeconds"),
        ("notebook.validateDAG({'activities': [{'name': 'a', 'dependencies': ['a']}]})", "cycle: a -> a"),
        ("notebook.validateDAG({'activities': [{'name': 'a', 'dependencies': ['b']}]})", "depends on 'b'"),
        ("notebook.validateDAG({'activities': [{'name': 'a'}, {'name': 'a'}]})", "Two activities"),
    ],
)
def test_errors_of_called_notebooks(helper, code, expected):
    assert expected in get_error(helper, code)


def test_exit_passes_through_except_exception(helper):
    assert helper.evaluate("notebook.run('guarded')") == "'1'"


def test_interrupt_stops_the_called_notebook(helper):
    task = helper.interrupt_cell("""
        SOURCES["announced"] = SOURCES["loop"].replace("while True", "print('started')\\n    while True")
        notebook.run("announced")
    """)
    assert task.done["interrupted"] and helper.evaluate("trace") == "['stopped']"


def test_get_secret_reports_that_it_ignores_a_linked_service(tmp_path):
    with closing(Helper(tmp_path)) as helper:
        task = helper.run_cell("""
            import os
            from synapse_helper.utilities import host
            host.current.call_kernel, os.environ["SYNAPSE_SECRET_LOGIN"] = lambda *_: None, "0123456789"
            for arguments in ([], ["lake"]):
                assert notebookutils.credentials.getSecret("vault", "login", *arguments) == "0123456789"
        """)
    assert "exceptions" not in task.done
    assert task.get_text("stderr") == "getSecret ignores linkedService='lake', which needs a Synapse pool.\n"


def test_secret_is_masked_in_parts_encodings_and_truncated(tmp_path):
    secret = "p&ss/w'rd\"0123456789\\abcdef\nsecond line é"
    with closing(Helper(tmp_path)) as helper:
        task = helper.start_task(
            "python",
            code=f"""if True:
            import base64, html, json, subprocess, time, urllib.parse
            from synapse_helper.codec import redaction
            secret = {secret!r}
            redaction.add_secret(secret), redaction.add_secret("42")
            print("start", secret[:12], end="")
            time.sleep(0.3)
            print(secret[12:], 42, 1420)
            print([secret], json.dumps(secret), html.escape(secret), urllib.parse.quote_plus(secret), secret.encode())
            print(base64.b64encode(secret.encode()), secret[:17] + "...")
            subprocess.run(["echo", secret])
            display({{"application/json": {{secret: [secret]}}}}, raw=True)
            print("p&s", end="")
            raise KeyError(secret)
            """,
        )
        helper.wait_until_done(task)
    assert task.get_text().startswith("start ") and "******** 1420\n" in task.get_text()
    assert task.get_text().endswith("b'********' ********...\n********\np&s")
    for fragment in (b"0123456", b"second", b"cCZzcy"):
        assert fragment not in task.data


def test_pip_has_one_environment_for_each_application_and_fetches_the_files_of_options(tmp_path):
    with closing(Helper(tmp_path)) as helper:
        arguments = helper.evaluate("""
            import os, pathlib, tempfile
            from unittest.mock import Mock
            from synapse_helper.jvm import application
            from synapse_helper.spark import overlay_environment
            from synapse_helper.utilities import host

            application_id, environment = "first", Mock(site_packages=pathlib.Path(tempfile.mkdtemp(dir=".")))
            overlay_environment.OverlayEnvironment = create_environment = Mock(return_value=environment)
            application.require_session = lambda _: object()
            application.get_application_id = lambda _: application_id
            application.create_temporary_directory = lambda _: pathlib.Path(tempfile.mkdtemp(dir="."))
            host.current.call_kernel = lambda *_: ""
            %pip install --requirement=a.txt -cb.txt
            [(os.path.basename(item), os.path.exists(item)) for item in environment.run_pip.call_args.args[0][1:]]
        """)
        assert arguments == "[('--requirement', False), ('a.txt', True), ('-c', False), ('b.txt', True)]"
        assert helper.evaluate("%pip list\ncreate_environment.call_count") == "1"
        assert helper.evaluate("application_id = 'second'\n%pip list\ncreate_environment.call_count") == "2"


def test_capture_collects_text_displays_and_the_result(helper):
    task = helper.run_cell(
        "# Quiet.\n%%capture --no-stderr out\nimport sys\nprint(1)\n!echo 2\nprint(3, file=sys.stderr)\n4"
    )
    assert (task.get_text(), task.get_text("stderr"), task.list_events("result")) == ("", "3\n", [])
    assert helper.evaluate("out.stdout, out.outputs[0].data") == "('1\\n2\\n', {'text/plain': '4'})"
    shown = helper.run_cell("out.show()")
    assert shown.get_text() == "1\n2\n" and len(shown.list_events("display")) == 1
    assert get_error(helper, "%%capture\n1 / 0").startswith("ZeroDivisionError")
    assert "Write it as %%capture" in get_error(helper, "%%capture --all\n1")


def test_autoreload_imports_an_edited_module_and_its_importers(helper, tmp_path):
    (tmp_path / "rates.py").write_text("RATE = 1")
    (tmp_path / "totals.py").write_text("from rates import RATE\ndef compute_total(): return RATE")
    helper.run_cell(f"%load_ext autoreload\n%autoreload 2\nimport sys; sys.path.append({json.dumps(str(tmp_path))})")
    assert helper.evaluate("from totals import compute_total; compute_total()") == "1"
    (tmp_path / "rates.py").write_text("RATE = ")
    assert get_error(helper, "compute_total()").startswith("SyntaxError")
    (tmp_path / "rates.py").write_text("RATE = 2")
    assert helper.evaluate("%autoreload 0\ncompute_total()") == "2"
    (tmp_path / "rates.py").write_text("RATE = 3")
    assert helper.evaluate("compute_total()") == "2"
    assert "Use it in a local cell" in get_error(helper, "%load_ext sql")
