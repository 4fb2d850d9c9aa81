"""A Spark cell behaves as an IPython cell does."""

import re
import time
from urllib.request import Request, urlopen

import pytest
from harness.waiting import wait_until

live_output = pytest.mark.pools(excluded=["livy-plain"])
scala = pytest.mark.pools(only=["livy"])


def test_error_follows_output_and_aborts_queued_cells(spark):
    failing = spark.send('print("x")\ntry:\n    {}["k"]\nexcept KeyError as e:\n    raise ValueError("bad") from e')
    queued = spark.send("reached = True")
    failing, queued = spark.notebook.wait_for_reply(failing), spark.notebook.wait_for_reply(queued)
    assert failing.stdout == "x\n"
    assert (failing.reply["status"], failing.reply["ename"], failing.reply["evalue"]) == ("error", "ValueError", "bad")
    assert failing.error.index("KeyError: 'k'") < failing.error.index("direct cause")
    assert 'line 6\n    raise ValueError("bad") from e' in failing.error
    assert "synapse_helper" not in failing.error
    assert queued.reply["status"] == "aborted"
    assert spark.run('"reached" in globals()').result == "False"


@pytest.mark.parametrize(
    ("code", "expected_stdout", "result"),
    [
        ('import os\nos.system("echo a; echo b");', "a\nb\n", None),
        ("1+1", "", "2"),
        ('if __name__ == "__main__": print(1)', "1\n", None),
        ("for i in range(3): i", "", None),
        ("5;", "", None),
        ('text = """\n%json x\n!ls\n"""\nprint(text)', "\n%json x\n!ls\n\n", None),
        ('print("日本😀")', "日本😀\n", None),
        ("print('$HOME {spark}')", "$HOME {spark}\n", None),
        ("  x = 2\r\n  x * 3\r\n", "", "6"),
        ("import pickle\nclass Point: pass\ntype(pickle.loads(pickle.dumps(Point()))).__name__", "", "'Point'"),
        ("sqlContext is not None and sc is spark.sparkContext", "", "True"),
        ("!echo on the driver", "on the driver\n", None),
    ],
)
def test_python_cell_output_and_result(spark, code, expected_stdout, result):
    cell = spark.run(code)
    assert (cell.stdout, cell.stderr, cell.result, cell.displays) == (expected_stdout, "", result, [])


def test_cell_cannot_break_the_next_cell(spark):
    assert "SystemExit: 1" in spark.run_expecting_error("import sys\nsys.exit(1)").error
    spark.run("sys.stdout = None")
    assert "cannot ask for input" in spark.run_expecting_error("input()").error
    assert re.search(r"print\(\n +\^\nSyntaxError: ", spark.run_expecting_error("print(").error)
    assert spark.run("print(2)").stdout == "2\n"


def test_function_that_refers_to_patched_modules_runs_on_executors(spark):
    cell = spark.run(
        "import colorsys, sys\nfrom os import system\nfrom time import sleep\n"
        "function = lambda _: (colorsys.__name__, sys.version_info[0], system('exit 1'), sleep(0))\n"
        "sc.parallelize([1], 1).map(function).first()"
    )
    assert cell.result == "('colorsys', 3, 256, None)"


def test_local_and_spark_namespaces_are_separate(spark):
    spark.notebook.run("apart = 'local'")
    spark.run("apart = 'spark'")
    assert spark.notebook.run("apart").result == "'local'"


@pytest.mark.pools(only=["local"])
def test_name_error_hints_at_the_other_namespace(spark):
    spark.notebook.run("only_here = 1")
    spark.run("only_there = 1")
    assert "`%synapse push only_here`" in spark.run_expecting_error("only_here").stderr
    assert "`%synapse pull only_there`" in spark.notebook.run_expecting_error("only_there").stderr
    assert "Begin it with %%synapse." in spark.notebook.run_expecting_error("spark.range(1)").stderr
    assert spark.run_expecting_error("nowhere").stderr == spark.notebook.run_expecting_error("nowhere").stderr == ""
    assert "Did you mean 'only_there'?" in spark.notebook.run_expecting_error("%synapse pull only_tehre").error


def test_magics_run_on_the_driver_or_are_rejected(spark):
    assert "Wall time" in spark.run("%%time\ntimed = 1").stdout
    rejected = spark.run_expecting_error("ran = True\n%conda install nothing")
    assert "%conda (line 3) does not work in a Spark cell" in rejected.error
    assert spark.run('timed, "ran" in globals()').result == "(1, False)"


def test_every_invocation_of_the_magic(spark):
    run = spark.notebook.run
    run("%load_ext azureml.synapse")
    run("%load_ext azureml.synapse.magics")
    assert run("%% synapse\n1 + 1").result == "2"
    assert run("%%synapse PySpark\r\n1 + 2").result == "3"
    assert run("get_ipython().run_cell_magic('synapse', '', 'print(4)')").stdout == "4\n"
    assert run("%%capture kept\n%%synapse\nprint(5)").stdout == ""
    assert run("kept.stdout").result == r"'5\n'"
    assert run("which = 'sent'\nsent = 6\nif sent:\n    %synapse push $which").ok
    assert spark.run("sent").result == "6"


def test_logging_and_warnings_reach_stderr(spark):
    cell = spark.run("import logging, warnings\nlogging.warning('logged')\nwarnings.warn('warned')")
    assert "WARNING:root:logged" in cell.stderr and "UserWarning: warned" in cell.stderr


def test_rich_outputs_keep_their_order(spark):
    cell = spark.run(
        "import matplotlib.pyplot as plt\n"
        "from IPython.display import display as show, HTML\n"
        "plt.plot([1, 2]); plt.show()\nprint('between')\nplt.plot([2, 1]); plt.show()\n"
        "show(HTML('<b>bold</b>'))\ndisplayHTML('<i>italic</i>')\n"
        "class Note:\n    def _repr_markdown_(self): return '# note'\nNote()"
    )
    first, text, second, bold, italic, note = cell.get_contents("display_data", "stream", "execute_result")
    assert first["data"]["image/png"].startswith("iVBOR") and first["data"] != second["data"]
    assert text["text"] == "between\n"
    assert (bold["data"]["text/html"], italic["data"]["text/html"]) == ("<b>bold</b>", "<i>italic</i>")
    assert note["data"]["text/markdown"] == "# note"


@pytest.mark.pools(only=["local", "livy"])
def test_plotly_figure_is_displayed(spark):
    cell = spark.run("import plotly.graph_objects as go\ngo.Figure(go.Bar(y=[1, 3])).show()")
    assert cell.displays[0]["application/vnd.plotly.v1+json"]["data"][0]["y"] == [1, 3]


def test_jvm_error_starts_with_its_root_cause(spark):
    cell = spark.run_expecting_error(
        "spark.sql(\"select reflect('java.net.URI', 'create', 'a b') from range(1)\").collect()"
    )
    assert cell.reply["ename"] == "URISyntaxException"
    assert cell.reply["evalue"].startswith("Illegal character in path")
    assert "\tat " not in cell.error and "py4j" not in cell.error
    assert "at org.apache.spark" in cell.displays[-1]["text/html"] and "<details" in cell.displays[-1]["text/html"]

    unknown = spark.run_expecting_error("select agee from (select 1 as age)", "sql")
    assert "Did you mean one of the following?" in unknown.error and "Project [" not in unknown.error


@pytest.mark.parametrize(
    ("code", "line", "expected"),
    [
        ("spark.range(1).select('amout')", "", "`amout` cannot be resolved"),
        ("spark.table('missing_table')", "", "`missing_table` cannot be found"),
        ("select * from missing_table", "sql", "`missing_table` cannot be found"),
        ("selec 1", "sql", "PARSE_SYNTAX_ERROR"),
        ('spark.range(1).selectExpr(\'to_number(concat(id, "x"), "9")\').collect()', "", "INVALID_FORMAT"),
        ("from pyspark.sql import functions as F\nspark.range(1).select(F.col('id').cast('array<int>'))", "", "cast"),
    ],
)
def test_query_error_is_short_and_has_no_json_log(spark, code, line, expected):
    cell = spark.run_expecting_error(code, line)
    assert expected in cell.error and len(cell.error) < 1000
    assert (cell.stdout, cell.stderr) == ("", "")


def test_shell_lines_expand_session_variables(spark):
    cell = spark.run("root = '/data/keep'\n!echo $root/cache {root}/cache\nnames = !echo $root\nnames")
    assert (cell.stdout, cell.result) == ("/data/keep/cache /data/keep/cache\n", "['/data/keep']")


@live_output
def test_text_is_streamed_and_progress_ends_as_one_line(spark):
    cell = spark.send("import time\nprint('first')\nsc.parallelize(range(4), 4).foreach(lambda _: time.sleep(1))")
    spark.notebook.read_until(lambda: cell.stdout)
    assert not cell.get_contents("display_data")
    cell = spark.notebook.wait_for_reply(cell)
    assert len(cell.get_contents("display_data")) == 1
    assert any(
        re.search(r"[0-3] ?/ ?4", update["data"]["text/plain"])
        for update in cell.get_contents("update_display_data")[:-1]
    )
    (summary,) = cell.displays
    assert "\n" not in summary["text/plain"].strip() and "1 Spark job" in summary["text/plain"]


@live_output
@pytest.mark.parametrize(
    "code",
    [
        "time.sleep(600)",
        "while True: pass",
        "import subprocess; subprocess.run(['sleep', '600'])",
        "import threading; threading.Event().wait()",
        "spark.range(0, 10**13, 1, 2).selectExpr('sum(hash(id))').collect()",
    ],
)
def test_interrupt_stops_the_cell_and_keeps_variables(spark, code):
    cell = spark.send(f"import time\nkept = {code!r}\nprint('begun')\n{code}\nkept = None")
    spark.notebook.read_until(lambda: cell.displays if "spark" in code else cell.stdout)
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell, timeout=60).reply["ename"] == "KeyboardInterrupt"
    after = spark.run("print(kept)")
    assert (after.stdout, after.stderr) == (code + "\n", "")
    spark.run("while sc.statusTracker().getActiveJobsIds(): time.sleep(0.1)", timeout=60)


@live_output
def test_interrupt_runs_finally_blocks_but_blocks_their_spark_jobs(spark):
    spark.run(
        "import time\nspark.range(3).createOrReplaceTempView('scratch')\nspark.conf.set('cleanup.state', 'dirty')"
    )
    cell = spark.send(
        "try:\n    print('started')\n    time.sleep(600)\nfinally:\n"
        "    spark.conf.set('cleanup.state', 'clean')\n    spark.sql('drop view scratch')\n"
        "    print(spark.range(3).columns)\n    print(spark.range(3).count())"
    )
    spark.notebook.read_until(lambda: cell.stdout)
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell).reply["ename"] == "KeyboardInterrupt"
    assert cell.stdout == "started\n['id']\n" and "cannot start a Spark job" in cell.stderr
    assert (
        spark.run("spark.conf.get('cleanup.state'), spark.catalog.tableExists('scratch')").result == "('clean', False)"
    )


@live_output
def test_interrupt_during_a_jvm_call_keeps_the_connection_for_cleanup(spark):
    cell = spark.send(
        "get_thread = sc._jvm.Thread.currentThread\nbefore = get_thread().getId()\n"
        "try:\n    print('started')\n    while True: sc._jvm.Thread.sleep(200)\n"
        "finally:\n    print(get_thread().getId() == before)"
    )
    spark.notebook.read_until(lambda: cell.stdout)
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell).reply["ename"] == "KeyboardInterrupt"
    assert (cell.stdout, cell.stderr) == ("started\nTrue\n", "")


@pytest.mark.pools(only=["local", "livy"])
@pytest.mark.parametrize("delay", [0, 0.2, 0.4])
def test_interrupted_pull_retains_no_rows(spark, delay):
    cell = spark.send("select id from range(1000000000000) where id % 1000000 = 1", "sql -o unbounded")
    spark.notebook.read_until(lambda: cell.displays)
    time.sleep(delay)
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell).reply["ename"] == "KeyboardInterrupt"
    assert "the cell raised" not in cell.stderr
    wait_until(lambda: spark.run("sc._jsc.getPersistentRDDs().size()").result == "0", timeout=20)
    wait_until(lambda: spark.run("len(sc.statusTracker().getActiveJobsIds())").result == "0", timeout=20)


@pytest.mark.pools(only=["local"])
def test_interrupted_cell_cannot_delete_data_with_an_overwrite(spark):
    spark.run("import time\nspark.range(3).write.parquet('retained')")
    statement = "\\ninsert overwrite directory 'retained' using parquet select 1"
    cell = spark.send(
        "try:\n    print('started')\n    time.sleep(600)\nexcept KeyboardInterrupt:\n    pass\n"
        "writer = spark.range(9).write.mode('overwrite')\n"
        "calls = [(writer.parquet, 'retained'), (writer.save, 'retained')]\n"
        f'for write, argument in [*calls, (spark.sql, "{statement}")]:\n'
        "    try: write(argument)\n    except KeyboardInterrupt: print('blocked')"
    )
    spark.notebook.read_until(lambda: cell.stdout)
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell).stdout == "started\n" + "blocked\n" * 3
    assert spark.run("spark.read.parquet('retained').count()").result == "3"


@live_output
def test_interrupt_cancels_only_the_jobs_and_subprocesses_of_its_cell(spark):
    spark.run(
        "import os, subprocess, tempfile, threading, time\n"
        "flag = os.path.join(tempfile.mkdtemp(), 'flag')\n"
        "def wait_for_flag(_):\n    while not os.path.exists(flag): time.sleep(0.05)\n    return 1\n"
        "def run_job(): results.append(sc.parallelize([1], 1).map(wait_for_flag).sum())\n"
        "def count_jobs(): return len(sc.statusTracker().getActiveJobsIds())\n"
        "results, started, process = [], threading.Event(), subprocess.Popen(['sleep', '600'])\n"
        "earlier = threading.Thread(target=lambda: started.wait() and run_job())\nearlier.start()"
    )
    cell = spark.send(
        "started.set()\nown = threading.Thread(target=run_job)\nown.start()\n"
        "while count_jobs() < 2: time.sleep(0.05)\nprint('started')\ntime.sleep(600)"
    )
    spark.notebook.read_until(lambda: cell.stdout)
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell).reply["ename"] == "KeyboardInterrupt"
    after = spark.run(
        "own.join()\nopen(flag, 'w').close()\nearlier.join()\nstatus = process.poll()\nprocess.kill()\nresults, status"
    )
    assert after.result == "([1], None)"


@live_output
def test_cell_that_catches_the_interrupt_is_abandoned(spark):
    cell = spark.send(
        "import time\nreleased, counts = False, []\nwhile not released:\n"
        "    try:\n        print('still here')\n        time.sleep(0.2)\n"
        "        if counts: counts.append(spark.range(3).count())\n    except:\n        counts.append(None)"
    )
    spark.notebook.read_until(lambda: cell.stdout)
    spark.notebook.interrupt()
    assert "still running" in spark.notebook.wait_for_reply(cell).stderr
    later = spark.run("time.sleep(1)\n3 in counts")
    label = f"<cell {cell.reply['execution_count']}>"
    assert (later.stdout, later.result) == ("", "False") and label in later.stderr
    spark.run("released = True\ntime.sleep(1)")
    assert label not in spark.run("1").stderr


@pytest.mark.pools(only=["livy-plain"])
def test_interrupt_cancels_spark_jobs_in_plain_statements(spark):
    cell = spark.send("spark.range(0, 10**13, 1, 2).selectExpr('sum(hash(id))').collect()")
    spark.notebook.read_until(lambda: cell.displays)
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell, timeout=60).reply["ename"] == "KeyboardInterrupt"
    assert spark.run("spark.range(3).count()", timeout=60).result == "3"


@pytest.mark.pools(only=["local", "livy"])
def test_output_flood_reports_what_was_dropped(spark):
    cell = spark.run("for _ in range(2000): print('x' * 50_000)\nprint('the end')")
    assert len(cell.stdout) < 20 << 20 and cell.stdout.endswith("the end\n")
    assert "characters and 0 displays were dropped" in cell.stderr


@pytest.mark.pools(only=["local"])
def test_session_survives_a_crash_of_the_local_python(spark):
    spark.run("survivor = 7")
    assert spark.notebook.run_expecting_error("import os; os._exit(1)").reply["ename"] == "LocalPythonDied"
    assert spark.run("survivor").result == "7"


@scala
@pytest.mark.extended
def test_scala_cell(spark):
    spark.run("spark.range(5).createOrReplaceTempView('five')")
    chain = 'val n = spark.table("five")\n  .filter("id > 1") // two are left out\n  .count()'
    assert "n: Long = 3" in spark.run(chain, "scala").stdout
    assert "not found: value missing" in spark.run_expecting_error("missing + 1", "spark").error


@scala
@pytest.mark.extended
def test_is_scala_running_detects_a_scala_statement(spark):
    spark.run(
        "import threading, time\nfrom synapse_helper.jvm.application import is_scala_running\n"
        "def poll():\n    while not is_scala_running(): time.sleep(0.1)\n"
        "poller = threading.Thread(target=poll, daemon=True)\nassert not is_scala_running()\npoller.start()"
    )
    spark.run("Thread.sleep(1500)", "scala")
    assert spark.run("poller.is_alive(), is_scala_running()").result == "(False, False)"


@scala
@pytest.mark.extended
def test_duplicate_scala_request_does_not_run(spark):
    assert spark.run("var runs = 0", "scala").stdout.endswith("runs: Int = 0\n")
    spark.run("runs += 1", "scala")
    [sent] = [request for request in spark.server.list_requests("POST", "/statements$") if "runs += 1" in request.body]
    headers = {"Content-Type": "application/json", "X-Requested-By": "test"}
    urlopen(Request(spark.server.url + sent.path, sent.body.encode(), headers)).close()
    assert spark.run("println(runs)", "scala").stdout == "1\n"


@pytest.mark.pools(only=["local"])
def test_scala_cell_requires_livy(spark):
    assert "need a Livy pool" in spark.run_expecting_error("1", "scala").error
