"""SQL, tables and transfers through a kernel. tests/data proves each type's round trip."""

import stat
from pathlib import Path

import pytest
from harness.waiting import wait_until


def get_table_bundle(cell):
    return [bundle for bundle in cell.displays if "<table" in bundle.get("text/html", "")][-1]


def test_sql_displays_exact_values(spark):
    bundle = get_table_bundle(
        spark.run(
            "select 1 a, null b, '日本😀' c, '00123' d, 9007199254740993 e, 12345678901234567890.123456789 f,"
            " double('NaN') g, '<script>alert(1)</script>' h",
            "sql",
        )
    )
    for text in ["日本😀", "00123", "9007199254740993", "12345678901234567890.123456789", "NaN", "<script>alert(1)"]:
        assert text in bundle["text/plain"]
    assert "<script>alert" not in bundle["text/html"]
    assert "lonely" in get_table_bundle(spark.run("select 1 lonely where false", "sql"))["text/plain"]


def test_sql_statements_bind_values(spark):
    spark.notebook.run('n, ids, text = 2, [1, 3, 4], "\'; drop view v; --"')
    cell = spark.run(
        "create or replace temp view v as select id, :text as text from range(5) where id > :n;\n"
        "-- a comment; with :nothing in it\nselect * from v where id in (:ids) order by id",
        "sql -i n,ids,text -o found",
    )
    assert "drop view v" in get_table_bundle(cell)["text/plain"]
    spark.notebook.run("assert found.values.tolist() == [[3, text], [4, text]], found")
    assert "no variable 'absent'" in spark.run_expecting_error("select :absent", "sql").error


def test_push_and_pull_builtin_values(spark):
    spark.notebook.run(
        "import datetime, decimal\n"
        r"""sent = [None, True, 2**70, 1.5, 'a"b\'\n\\c日本', b'\x00', datetime.date(2020, 2, 29),"""
        " decimal.Decimal('1.10'), (1, {2}), {3: [datetime.datetime(2020, 1, 1, 1, 1, 1, 1)]}]"
    )
    spark.run("back = sent", "-i sent -o back")
    spark.notebook.run("assert repr(back) == repr(sent), back")


def test_push_and_pull_complete_frames(spark):
    spark.notebook.run(
        "import numpy, pandas\n"
        "noise = numpy.random.default_rng(1).random(30_000)\n"
        "frame = pandas.DataFrame({'id': range(30_000), 'x': noise, 's': '00123'})\n"
        "%synapse push frame"
    )
    spark.run("rows = spark.range(3000).selectExpr('id', 'id + 9007199254740993 as big')")
    spark.notebook.run("original = frame\n%synapse pull frame rows")
    spark.notebook.run("assert frame is not original and frame.equals(original)")
    spark.notebook.run("assert rows.big.tolist() == [9007199254740993 + i for i in range(3000)]")
    assert spark.notebook.run("%synapse pull rows --limit 7\nlen(rows)").result == "7"


def test_push_to_spark_converts_locally_and_reports_the_cause_of_a_failure(spark):
    fail = spark.notebook.run_expecting_error
    spark.notebook.run("import pandas\npushed = pandas.DataFrame({'n': range(3000), 's': '00123'})")
    spark.notebook.run("%synapse push pushed --to-spark")
    assert "mixes int and str" in fail("pushed['mixed'] = [1, 'a'] * 1500\n%synapse push pushed --to-spark").error
    # The limit is exceeded before the last column is converted.
    assert "transfer limit of 10 KiB" in fail("%synapse push pushed --to-spark --max-size 10k").error
    assert "this value's type is list" in fail("pushed = [1]\n%synapse push pushed --to-spark").error
    assert spark.run("pushed.selectExpr('sum(n)', 'max(s)').first()[:]").result == "(4498500, '00123')"


@pytest.mark.pools(only=["local"])
def test_local_pull_uses_a_private_directory_and_removes_it(spark):
    cell = spark.send(
        "import inspect\n"
        "spec = next(call.frame.f_locals['spec'] for call in inspect.stack(0) if call.function == '_run_python')\n"
        "print(spec['transfer_directory'])\nrows = spark.range(10**12).where('id % 10000 = 1')",
        "-o rows",
    )
    spark.notebook.read_until(lambda: cell.stdout)
    directory = Path(cell.stdout.strip())
    wait_until(lambda: list(directory.iterdir()))
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    spark.notebook.interrupt()
    assert spark.notebook.wait_for_reply(cell).reply["ename"] == "KeyboardInterrupt"
    assert not directory.parent.exists()

    spark.notebook.run("%synapse pull rows --limit 3\nassert rows.id.tolist() == [1, 10001, 20001]")
    assert list(directory.parents[1].glob("transfer-*")) == []


def test_failed_transfer_reports_the_cause(spark):
    fail = spark.notebook.run_expecting_error
    assert "no local variable 'absent'" in fail("%synapse push absent").error
    assert "no variable 'absent'" in fail("%synapse pull absent").error
    assert "generator cannot be pickled" in fail("items = (n for n in [1])\n%synapse push items").error
    spark.run("large = spark.range(100_000)")
    assert "--limit" in fail("large = 'untouched'\n%synapse pull large --max-size 10k").error
    assert spark.notebook.run("large").result == "'untouched'"


@pytest.mark.pools(only=["local", "livy"])
def test_profile_covers_all_rows(spark):
    cell = spark.run("display(spark.range(5000).selectExpr('nullif(id % 10, 0) as digit'), summary=True)")
    assert "5,000" in get_table_bundle(cell)["text/plain"]


def test_add_reloads_modules_on_the_driver_and_executors(spark):
    udf = (
        "import helpers\nsc.parallelize([1], 1).map(lambda n: __import__('helpers').scale(n)).first(), helpers.scale(2)"
    )
    for factor in (10, 100):
        (spark.user.working_directory / "helpers.py").write_text(f"def scale(n): return n * {factor}")
        spark.notebook.run("%synapse add helpers.py")
        assert spark.run(udf).result == f"({factor}, {2 * factor})"


@pytest.mark.extended
def test_add_updates_existing_udfs(spark):
    directory = spark.user.working_directory / "library"  # Local workers can import from the working directory itself.
    directory.mkdir()

    def add_rules(rate):
        (directory / "rules.py").write_text(f"def vat(x): return x * {rate}")
        spark.notebook.run("%synapse add library/rules.py")

    (directory / "pricing.py").write_text("from rules import vat\ndef gross(x): return x + vat(x)")
    (directory / "unrelated.py").write_text("STATE = []")
    add_rules(1)
    spark.notebook.run("%synapse add library/pricing.py library/unrelated.py")
    spark.run("import unrelated\nunrelated.STATE.append(1)")
    spark.run(
        "import pricing, rules\nfrom rules import vat\nfrom pyspark.sql import functions as F\n"
        "udfs = [F.udf(function, 'long') for function in (lambda x: rules.vat(x), rules.vat, lambda x: vat(x))]\n"
        "spark.udf.register('registered_vat', rules.vat, 'long')\n"
        "frame = spark.range(1, 2, 1, 1)\nlazy = frame.select(udfs[0]('id').alias('lazy'), 'id')"
    )
    code = (
        "row = lazy.select('lazy', F.expr('registered_vat(id)'), *(udf('id') for udf in udfs)).first()\n"
        "{*row, vat(1), rules.vat(1), pricing.gross(1) - 1}"
    )
    assert spark.run(code).result == "{1}"
    (directory / "rules.py").write_text("def vat(x) return")
    assert "SyntaxError" in spark.notebook.run_expecting_error("%synapse add library/rules.py").error
    for rate in range(2, 8):  # More versions than Spark keeps in order.
        add_rules(rate)
        if rate in (2, 7):
            assert spark.run(code).result == f"{{{rate}}}"
    assert spark.notebook.run("%synapse pull lazy\nint(lazy.lazy[0])").result == "7"
    assert spark.run("import unrelated\nunrelated.STATE").result == "[1]"


def test_failed_output_changes_no_local_variable(spark):
    spark.notebook.run("first = second = 'local'")
    assert "Cannot transfer 'second'" in spark.run_expecting_error("first, second = 1, len", "-o first,second").error
    assert spark.notebook.run("first, second").result == "('local', 'local')"


def test_add_a_package_and_run_a_script(spark):
    (spark.user.working_directory / "kit" / "inner").mkdir(parents=True)
    (spark.user.working_directory / "kit" / "inner" / "tool.py").write_text("NAME = 'tool'")
    (spark.user.working_directory / "my script.py").write_bytes(
        b"\xef\xbb\xbffrom kit.inner import tool\r\nprint(tool.NAME)\r\n1/0\r\n"
    )
    spark.notebook.run("%synapse add kit/")
    cell = spark.notebook.run_expecting_error('%synapse run "my script.py"')
    assert cell.stdout == "tool\n" and "my script.py, line 3" in cell.error


def test_papermill_parameters_reach_the_session(spark):
    spark.run("limit = 1")
    assert "Set in the Spark session too: limit" in spark.notebook.run("# Parameters\nlimit = 5\n").stdout
    assert spark.run("limit").result == "5"
