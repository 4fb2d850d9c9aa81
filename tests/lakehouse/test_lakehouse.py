"""Tables, Delta Lake and lakehouse paths on the local pool. The tests share one session, which loads each on demand."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.paths import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def notebook(lakehouse_user):
    with lakehouse_user.notebook("synapse-spark") as notebook:
        notebook.run('spark.range(3).createOrReplaceTempView("numbers"); spark.sql("select * from numbers").count()')
        assert list(lakehouse_user.working_directory.iterdir()) == [], "a session that uses no table created files"
        yield notebook


def evaluate(notebook, expression):
    return notebook.run(f"print({expression})").stdout.strip()


def test_directory_of_an_earlier_release_is_a_table_and_is_never_deleted(notebook, lakehouse_user):
    warehouse = lakehouse_user.working_directory / "spark-warehouse"
    notebook.run('spark.range(2).write.parquet("spark-warehouse/silver.db/t")')
    notebook.run('spark.range(3).write.mode("append").saveAsTable("silver.t")')
    assert evaluate(notebook, 'spark.table("silver.t").count()') == "5"
    original_files = {path.name for path in warehouse.glob("silver.db/t/part-*")}
    for _ in range(2):
        notebook.run('spark.range(1).write.mode("overwrite").saveAsTable("silver.t")')
    assert evaluate(notebook, 'spark.table("silver.t").count()') == "1"
    assert {path.name for path in warehouse.glob(".trash/*/part-*")} == original_files


def test_partitioned_table_needs_no_format(notebook):
    notebook.run("%%sql\ncreate table t (a int, Day string) partitioned by (Day); insert into t values (1, 'a/b')")
    assert evaluate(notebook, "tuple(spark.sql(\"select * from t where day = 'a/b'\").first())") == "(1, 'a/b')"


def test_failed_overwrite_is_undone_at_once_and_a_drop_is_not(notebook):
    notebook.run('for name in ("replaced", "dropped"): spark.range(7).write.saveAsTable(name)')
    write = """spark.sql("select assert_true(id < 0) is null as a from range(1)").write.mode("overwrite")"""
    notebook.run_expecting_error(f'{write}.saveAsTable("replaced")')
    notebook.run_expecting_error(f'spark.sql("drop table dropped"); {write}.saveAsTable("dropped")')
    notebook.run('spark.range(1).write.mode("overwrite").saveAsTable("dropped")')
    assert evaluate(notebook, 'spark.table("replaced").count(), spark.table("dropped").count()') == "7 1"


def test_path_that_is_only_in_data_leads_to_the_project(notebook, lakehouse_user):
    (lakehouse_user.working_directory / "paths.txt").write_text("/lakehouse/default/Files/data.txt Tables/from_data")
    notebook.run("""
file_path, table_path = open("paths.txt").read().split()
sc.parallelize([file_path], 1).foreach(lambda path: open(path, "w").close())
spark.range(2).write.parquet(table_path)
""")
    assert evaluate(notebook, 'spark.table("from_data").count()') == "2"
    assert (lakehouse_user.working_directory / "Files/data.txt").exists()


def test_write_by_path_is_a_table_at_once_after_a_failed_lookup_or_a_drop(notebook):
    notebook.run("""
assert not spark.catalog.tableExists("late")
spark.range(2).write.save("Tables/late")
assert spark.table("late").count() == 2
spark.sql("drop table late")
spark.range(3).write.parquet("Tables/late/")
assert spark.table("late").count() == 3
spark.sql("drop table late")
spark.sql("create table late using parquet as select * from range(4)")
assert spark.table("late").count() == 4
spark.sql("drop table late")
""")


def test_worker_imports_the_installed_pyspark_and_not_its_archive(notebook):
    paths = "[__import__(name).__file__ for name in ('pyspark', 'py4j')]"
    assert evaluate(notebook, f"sc.parallelize([0], 1).map(lambda _: {paths}).first()") == evaluate(notebook, paths)


def test_delta_names_its_missing_jar_and_then_loads_into_the_running_session(notebook, lakehouse_user):
    write = 'spark.table("numbers").write.format("delta").save("Tables/by_path")'
    notebook.run(f"%%local\n%env SYNAPSE_KERNEL_JARS={lakehouse_user.home}")
    messages = str(notebook.run_expecting_error(write).messages)
    assert "Delta Lake is unavailable" in messages and "lacks delta-spark_" in messages
    notebook.run(f"%%local\n%env SYNAPSE_KERNEL_JARS={lakehouse_user.env['SYNAPSE_KERNEL_JARS']}")
    notebook.run(write)
    assert evaluate(notebook, 'spark.sql("describe history by_path").first().operation') == "WRITE"
    query = "select 'delta.`Tables/a`', count(*) from delta.`Tables/dbo/by_path`"
    assert evaluate(notebook, f"*spark.sql({query!r}).first()") == "delta.`Tables/a` 3"


def test_sql_has_parameters_with_delta(notebook):
    notebook.run("""
spark.range(3).write.format("delta").save("Tables/bound")
assert spark.sql("select count(*) from delta.`Tables/bound` where id > :low", {"low": 0}).first()[0] == 2
assert spark.sql("select ?", ["a"]).first()[0] == "a"
assert spark.sql("describe history bound -- :unused", {"unused": 1}).first().operation == "WRITE"
""")


def test_lakehouse_paths_are_the_same_for_spark_and_python(notebook, lakehouse_user):
    had_root = Path("/lakehouse").exists()
    cell = notebook.run("""
import os, pathlib, pandas
with open("/lakehouse/default/Files/a.csv", "w") as file:
    file.write("k,n\\nx,7\\n")
frame = spark.read.csv("/lakehouse/default/Files/*.csv", header=True)
frame.write.partitionBy("k").parquet("/lakehouse/default/Files/by_spark")
pandas.read_parquet("/lakehouse/default/Files/by_spark").to_parquet("Files/by_pandas", partition_cols=["k"])
print(spark.sql("select n, k from parquet.`Files/by_pandas`").first())
frame.write.saveAsTable("by_name")
print(pandas.read_parquet("Tables/by_name").n[0], spark.read.parquet("/lakehouse/default/Tables/dbo/by_name").count())
print([name for name in os.listdir("/lakehouse/default/Tables") if name == "by_name" or name.startswith(".")])
print(sc.parallelize([0], 1).map(lambda _: pathlib.Path("/lakehouse/default/Files/a.csv").stat().st_size).first())
""")
    assert cell.stdout.splitlines() == ["Row(n='7', k='x')", "7 1", "['by_name']", "8"]
    project = lakehouse_user.working_directory
    assert (project / "Files/by_spark/k=x").is_dir() and not (project / "Tables").exists()
    assert Path("/lakehouse").exists() == had_root


@pytest.mark.parametrize("root", ["/lakehouse/default", "Tables", "Files/../.."])
def test_root_of_the_lakehouse_cannot_be_deleted(notebook, lakehouse_user, root):
    notebook.run('spark.range(1).write.mode("overwrite").parquet("Tables/retained")')
    overwrite = notebook.run_expecting_error(f'spark.range(1).write.mode("overwrite").json("{root}")')
    assert "whole project or warehouse" in overwrite.error
    for code in (
        f'notebookutils.fs.rm("{root}", True)',
        f'notebookutils.fs.mv("{root}", "{lakehouse_user.home}/moved")',
        f'spark.range(1).write.format("delta").mode("append").save("{root}")',
        f'spark.range(1).toPandas().to_parquet("{root}", partition_cols=[], existing_data_behavior="delete_matching")',
    ):
        assert re.search("whole project or warehouse|is not removed", notebook.run_expecting_error(code).error), code
    assert list(lakehouse_user.working_directory.glob("spark-warehouse/retained/*.parquet"))


def test_move_that_fails_retains_the_target(notebook):
    notebook.run('spark.range(1).write.mode("overwrite").parquet("Tables/retained")')
    notebook.run('import os; fs = notebookutils.fs; fs.put("Files/moves/spark-warehouse", "old")')
    move = notebook.run_expecting_error('fs.mv("Tables", "Files/moves", overwrite=True)')
    assert "whole project or warehouse" in move.error
    notebook.run("""
assert fs.head("Files/moves/spark-warehouse") == "old"
fs.put("Files/new.txt", "new")
assert fs.mv("Files/new.txt", "Files/moves/spark-warehouse", overwrite=True)
assert fs.head("Files/moves/spark-warehouse") == "new" and os.listdir("Files/moves") == ["spark-warehouse"]
assert [entry.name for entry in fs.ls("/lakehouse/default")] == ["Files", "Tables"]
assert not any(item.name.startswith(".") for item in fs.ls(fs.ls("/lakehouse/default")[1].path))
""")


@pytest.mark.soak
def test_example_runs_twice_as_a_notebook_and_twice_as_a_job(notebook, lakehouse_user):
    project = lakehouse_user.working_directory
    shutil.copytree(EXAMPLES / "Files", project / "Files", dirs_exist_ok=True)
    cells = json.loads(Path(shutil.copy(EXAMPLES / "medallion.ipynb", project)).read_text())["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    for _ in range(2):
        assert [notebook.run(source).stdout for source in sources][-1] == "Cork 20.00\nOslo 35.50\n"

    lakehouse_user.run("export", "medallion.ipynb", "-o", "job")
    assert not any("delta-spark" in path.read_text() for path in (project / "job").rglob("*.yaml"))
    second_day = "Cork 32.25\nLima 8.00\n"
    with ThreadPoolExecutor() as executor:
        for _ in range(2):
            job = executor.submit(lakehouse_user.run, "job", "run", "job/job.yaml", "--param", "day=2026-03-02")
            notebook.run('spark.range(1).write.mode("append").saveAsTable("during_job")')
            assert second_day in job.result().stdout
    assert notebook.run(sources[-1]).stdout == second_day
    assert evaluate(notebook, 'spark.table("bronze_orders").count(), spark.table("during_job").count()') == "7 2"
