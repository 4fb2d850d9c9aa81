"""One exported notebook writes the same data on every kind of pool."""

import html
import json

import nbformat
import pytest
from harness.fakes import start_fake
from harness.user import User
from job_helpers import write_files
from nbformat.v4 import new_code_cell, new_notebook

ORDERS = """city,amount,at
Oslo,10.50,2024-03-01T23:30:00Z
Oslo,4.25,2024-03-02T01:00:00Z
東京,7.00,2024-03-01T05:00:00Z
Lima,0.75,
"""
HELPERS = "def emphasize(text):\n    return text.upper() + '!'\n"
CELLS = [
    'source = "orders.csv"\ntarget = "totals"\nmin_amount = 0\nlabel = "default"',
    "%synapse start --conf spark.sql.session.timeZone=Asia/Tokyo --conf spark.sql.shuffle.partitions=1",
    "%synapse add helpers.py",
    """%%synapse -i source,target,min_amount,label
import helpers
from pyspark.sql.functions import udf

orders = spark.read.csv(source, header=True, schema="city string, amount decimal(9, 2), at timestamp")
orders.withColumn("city", udf(helpers.emphasize)("city")).createOrReplaceTempView("orders")""",
    """%%synapse sql
create temp view totals as
select city, date(at) as day, string(sum(amount)) as total, :label as label
from orders where amount > :min_amount group by 1, 2""",
    '%%synapse\nspark.table("totals").write.mode("overwrite").json(target)',
    '%%synapse\nprint("totals for", label)\ndisplay(spark.table("totals").select("total"))',
]
LABEL = 'it\'s "quoted text"'
EXPECTED = [
    {"city": "OSLO!", "day": "2024-03-02", "total": "14.75", "label": LABEL},
    {"city": "東京!", "day": "2024-03-01", "total": "7.00", "label": LABEL},
]


@pytest.fixture(scope="module")
def export_root(tmp_path_factory):
    author = User(tmp_path_factory.mktemp("author"))
    cells = [new_code_cell(source) for source in CELLS]
    cells[0].metadata["tags"] = ["parameters"]
    notebook = nbformat.writes(new_notebook(cells=cells))
    write_files(author, {"orders.ipynb": notebook, "orders.csv": ORDERS, "helpers.py": HELPERS})
    author.run("export", "orders.ipynb", "-o", "job")
    # The job must use its own copy.
    (author.working_directory / "helpers.py").unlink()
    return author.working_directory


def run_job(user, file, pool, target):
    user.run("job", "run", file, "-c", pool, "-p", "min_amount=1", "-p", f"label={LABEL}", "-p", f"target={target}")


def parse_rows(parts):
    return sorted((json.loads(line) for part in parts for line in part.splitlines()), key=lambda row: row["city"])


@pytest.mark.extended
def test_exported_job_writes_the_expected_rows_on_local(user, export_root):
    run_job(user, export_root / "job" / "job.yaml", "local", "out")
    assert parse_rows(part.read_bytes() for part in (user.working_directory / "out").glob("*.json")) == EXPECTED


@pytest.mark.parametrize(
    ("kind", "file", "target"),
    [
        ("livy", "job.yaml", "wasbs://default@workspacestore.blob.core.windows.net/totals"),
        ("azureml", "job.yaml", "wasbs://default@workspacestore.blob.core.windows.net/totals"),
        ("azureml", "pipeline.yaml", "wasbs://default@workspacestore.blob.core.windows.net/totals"),
        ("sagemaker", "job.yaml", "s3://data/totals"),
    ],
    ids=["livy", "azureml-standalone", "azureml-pipeline", "sagemaker"],
)
@pytest.mark.extended
def test_exported_job_writes_the_expected_rows_on_remote_pools(user, export_root, kind, file, target):
    with start_fake(kind, user) as server:
        run_job(user, export_root / "job" / file, server.pool, target)
        assert parse_rows(server.get(uri) for uri in server.list(target) if uri.endswith(".json")) == EXPECTED
        user.run("job", "report", "-o", "report.html")
    report = html.unescape((user.working_directory / "report.html").read_text(encoding="utf-8"))
    assert f"totals for {LABEL}" in report and "<td>14.75</td>" in report and "did not finish" not in report


def test_pool_conf_overrides_the_default_resources_of_export(user, export_root):
    user.config.write_text('[pools.local]\nconf = { "spark.driver.memory" = "3g" }')
    conf = json.loads(user.run("job", "run", export_root / "job" / "job.yaml", "--dry-run").stdout)["conf"]
    assert conf["spark.driver.memory"] == "3g" and "spark.executor.instances" not in conf
