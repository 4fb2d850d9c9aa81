"""Does a little of the most common Spark work, so that the JVM loads the classes for its archive.

It runs in an empty directory, with a catalog of its own.
"""

import contextlib
from typing import Any

from ..jvm import application
from ..spark import tables

ROWS_SQL = """
    select id, concat('store ', id % 3) as store, id * 1.5D as amount, date_add(date'2020-01-01', int(id)) as day
    from range(20)
"""
QUERY_SQL = """
    select store, count(*) as n, round(avg(amount), 2) as mean, max(day) as last, rank() over (order by store) as rank
    from sales join range(10) using (id) where amount > 3 and store like 's%' group by store order by store limit 20
"""


def main() -> None:
    session = application.start_session()["spark"]
    application.describe_session(session)
    session.sql(ROWS_SQL).write.csv("sales", header=True)
    sales = session.read.csv("sales", header=True, inferSchema=True)
    tables.build_table(sales.groupBy("store").sum("amount"))
    sales.groupBy("store").count().write.parquet("counts")
    session.read.parquet("counts").show()
    session.createDataFrame([(1, "a")], "id int, name string").count()
    sales.write.saveAsTable("sales")
    tables.build_table(session.sql(QUERY_SQL))
    with contextlib.suppress(ImportError):  # pandas and pyarrow are optional.
        _transfer_with_arrow(session, sales)


def _transfer_with_arrow(session: Any, frame: Any) -> None:
    session.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
    session.createDataFrame(frame.toPandas()).count()
