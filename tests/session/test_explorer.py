"""A displayed table's requests, sent as comm messages."""

import csv
import io
import json
import random
import time

import pytest
from harness.explorer import RequestError, Table

# What does not depend on the transport runs on one pool.
local_only = pytest.mark.pools(only=["local"])
each_host = pytest.mark.pools(only=["local", "livy", "livy-plain", "serverless", "own"])
threaded = pytest.mark.pools(only=["local", "livy", "serverless"])

SALES = """
sales = spark.range(0, 200_000, 1, 4).selectExpr(
    "id", "element_at(array('west', 'a', 'b', 'c', 'd', 'e'), int((id + 1) % 6) + 1) as category", "id * 1.5D as amount"
)
display(sales)
"""
MESSY = """
messy = spark.range(0, 3000, 1, 3).selectExpr(
    "id",
    "case pmod(hash(id, 1), 12) when 0 then null when 1 then double('NaN') else pmod(hash(id, 2), 900) / 10 end as x",
    "if(id % 7 = 0, null, pmod(hash(id, 3), 50) - 10) as n",
    "element_at(array('Osaka', 'New York', 'O\\\\'Brien', '', ' ', null, '=1+1'), pmod(hash(id, 4), 7) + 1) as city",
    "date_add('2024-01-01', pmod(hash(id, 5), 400)) as `order day`",
    "cast(pmod(hash(id, 6), 10000) / 100 as decimal(10, 2)) as price",
    "float(id % 10 / 10) as share",
    "timestamp_seconds(1700000000 + id * 977) as time",
    "id % 3 = 0 as flag",
    "named_struct('a', id % 2, 'b', map('k', id % 2)) as nested",
)
display(messy)
"""


@pytest.fixture
def messy(spark):
    return Table.display(spark.notebook, MESSY)


def evaluate(spark, expression):
    return json.loads(spark.run(f"import json, pyspark.sql.functions as F\nprint(json.dumps({expression}))").stdout)


def read_ids(table, **view):
    ids, has_more = [], True
    while has_more:
        window = table.request("rows", offset=len(ids), **view)
        ids, has_more = ids + [int(row[0]) for row in window["rows"]], window["more"]
    return ids


def get_marks(chart):
    """Returns the value of each bar by its category and series."""
    return {
        (chart["categories"][int(point["x"])]["label"], series["label"]): point["y"]
        for series in chart["series"]
        for point in series["points"]
    }


def expect_error(table, kind, **params):
    with pytest.raises(RequestError) as raised:
        table.request(kind, **params)
    return raised.value


@each_host
def test_sort_filter_and_chart_use_all_rows(spark):
    table = Table.display(spark.notebook, SALES)
    assert table.request("rows", sort=table.build_sort("-amount"))["rows"][0] == ["199999", "b", "299998.5"]
    assert table.count_rows("category = 'west'") == 33_333
    chart = table.compute_chart("bar", x="category", y="amount")
    assert get_marks(chart)["west", None] == sum(range(5, 200_000, 6)) * 1.5
    assert chart["code"] == 'display(sales, chart="bar", x="category", y="amount", agg="sum")'


@local_only
def test_display_runs_only_the_jobs_that_fetch_the_first_rows(spark):
    count_jobs = "len(sc.statusTracker().getJobIdsForGroup(sc.getLocalProperty('spark.jobGroup.id')))"
    counts = [
        spark.run(f"frame = spark.range(0, 10**6, 1, 8)\n{code}\nimport time; time.sleep(0.5)\n{count_jobs}").result
        for code in ("display(frame)", "frame.limit(1001).collect()")
    ]
    assert counts == ["1", "1"]


@local_only
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 20))])
def test_views_and_aggregates_equal_pysparks(spark, messy, seed):
    generator = random.Random(seed)
    # These differ from Spark's own conditions, in which NaN is the largest number.
    equivalents = {"x > 40": "x > 40 and not isnan(x)", "price < x * 2": "price < x * 2 and not isnan(x)"}
    terms = [*equivalents, "n <= 7", "n is null", "isnan(x)", "city <> 'Osaka'", "price between 10 and 60", "flag"]
    terms += ["`order day` >= '2024-06-01'", "city like 'O%'", "nested.a = 1", "n in (1, 2, 3)", "x < price"]
    aggregates = {"sum": "sum", "mean": "avg", "min": "min", "max": "max", "count": "count"}
    for aggregate, function in [*aggregates.items(), ("count_distinct", "count_distinct")]:
        template, chosen = generator.choice(["{} and not ({})", "{} or {}"]), generator.sample(terms, 2)
        condition, spark_condition = template.format(*chosen), template.format(*map(equivalents.get, chosen, chosen))
        keys = [generator.choice(["", "-"]) + name for name in generator.sample(["x", "n", "city", "order day"], 2)]
        y = generator.choice(["x", "n", "price"])
        order = ", ".join(f"F.{'desc' if key[0] == '-' else 'asc'}_nulls_last({key.strip('-')!r})" for key in keys)
        order = order.replace("F.desc_nulls_last('x')", "F.isnull('x'), F.isnan('x'), F.desc('x')")
        view = f"messy.where({spark_condition!r})"
        groups = f"{view}.where('not isnan({y})').groupBy('city').agg(F.{function}({y!r}).cast('double'))"
        ids, values = evaluate(spark, f"[[r.id for r in {view}.orderBy({order}, 'id').collect()], {groups}.collect()]")
        assert read_ids(messy, filter=condition, sort=messy.build_sort(*keys)) == ids, (condition, keys)
        assert messy.count_rows(condition) == len(ids)
        marks = get_marks(messy.compute_chart("bar", aggregate, {"filter": condition}, x="city", y=y))
        assert marks == pytest.approx({(city, None): value for city, value in values if value is not None})


@local_only
def test_short_form_and_text_select_the_expected_rows(spark, messy):
    conditions = {
        "city != Osaka": "city != 'Osaka'",
        "CITY = New York": "city = 'New York'",
        "city = O'Brien": "city like 'O_Brien'",
        "city = null": "city is null",
        "order day < 2024-03-01": "`order day` < date'2024-03-01'",
        "x = NaN": "isnan(x)",
        "x > 60": "x between 60.05 and 100",
        "60 < abs(x)": "x between 60.05 and 100",
        "share = 0.1": "id % 10 = 1",
        "new york": "city = 'New York'",
        "'=1+1'": "city like '=%'",
        '"k":1': "id % 2 = 1",
    }
    expected = evaluate(spark, f"messy.select([F.count_if(F.expr(c)) for c in {list(conditions.values())}]).first()")
    assert min(expected) > 0
    assert [messy.count_rows(text) for text in conditions] == expected


@local_only
def test_faulty_filter_is_an_error(messy):
    for text, expected in {
        "prise > 3": "Did you mean price?",
        "price < $10": "currency",
        "city = Osaka and n > 3": "write 'Osaka'",
        "n > 1 years": "Syntax error",
        "n > 1 and id in (select 1)": "subquery",
        "abs(n)": "boolean",
    }.items():
        error = expect_error(messy, "rows", filter=text)
        assert error.code == "filter" and expected.lower() in error.message.lower(), text
    assert messy.count_rows("length('${env:HOME}') = 11") == 3000


@local_only
def test_paging_repeats_and_skips_no_row_if_the_order_has_ties(spark):
    table = Table.display(spark.notebook, "select id from range(0, 13500, 1, 3) order by pmod(hash(id), 3)", "sql")
    ids = read_ids(table)
    assert ids[:1000] == [int(row[0]) for row in table.saved["rows"]]
    assert sorted(ids) == list(range(13_500))
    # The first rows have no equal keys, so this sort does not preserve the order of the later ones that do.
    tied = Table.display(spark.notebook, "select id, least(id, 2000) as k from range(0, 4500, 1, 3)", "sql")
    ids = read_ids(tied, sort=tied.build_sort("-k"))
    assert (sorted(ids[:2500]), ids[2500:]) == (list(range(2000, 4500)), list(range(1999, -1, -1)))
    last = table.request("rows", offset=13_400, sort=table.build_sort("-id"))
    assert (last["rows"][-1], len(last["rows"]), last["more"], last["total"]) == (["0"], 100, False, 13_500)


@local_only
def test_statistics_conditions_select_the_counted_rows(messy):
    results = {}
    for name in ("x", "city", "order day", "time", "share", "nested"):
        results[name] = statistics = messy.request("statistics", column=messy.get_index(name))
        items = [*statistics["histogram"], *statistics["common"], *statistics["missing"]]
        assert sum(item["count"] for item in items) == statistics["row_count"] == 3000
        for item in items if name == "city" else [items[0], items[len(items) * 7 // 10], items[-1]]:
            assert messy.count_rows(conditions=[item["condition"]]) == item["count"], item
    assert [item["value"] for item in results["x"]["missing"]] == ["null", "NaN"]
    assert (results["x"]["min"], results["x"]["max"], len(results["x"]["quartiles"])) == ("0.0", "89.9", 3)
    assert [item["value"] for item in results["city"]["missing"]] == ["null", "empty", "blank"]


@local_only
def test_bar_conditions_select_the_aggregated_rows(messy):
    for aggregate, y in [("mean", "x"), ("count", "x"), ("sum", "n")]:
        point = messy.compute_chart("bar", aggregate, x="flag", y=y)["series"][0]["points"][0]
        assert messy.count_rows(conditions=[point["condition"]]) == point["row_count"] not in (1000, 2000)


@local_only
def test_tooltip_omits_the_rounding_error_of_a_sum_or_mean(spark):
    query = "select 1 as x, y, float(y) as f, y * 3 as tripled from values (0.1D), (0.2D) as t(y)"
    table = Table.display(spark.notebook, f"display(spark.sql({query!r}))")
    for aggregate, y, expected in [
        ("sum", "y", "0.3"),
        ("sum", "f", "0.3"),
        ("mean", "y", "0.15"),
        ("min", "tripled", "0.30000000000000004"),
    ]:
        assert table.compute_chart("bar", aggregate, x="x", y=y)["series"][0]["points"][0]["y_text"] == expected


@local_only
def test_descending_sort_has_nan_and_null_last(messy):
    values = [row[1] for row in messy.request("rows", filter="id < 900", sort=messy.build_sort("-x"))["rows"]]
    numbers = sorted((value for value in values if value not in ("NaN", None)), key=float, reverse=True)
    assert values == [*numbers, *["NaN"] * values.count("NaN"), *[None] * values.count(None)]
    assert "NaN" in values


@local_only
def test_csv_and_code_reproduce_the_view(spark, messy):
    view = {"filter": "city = =1+1", "sort": messy.build_sort("-order day", "id"), "hidden_columns": [1, 5, 6, 7, 8, 9]}
    header, *rows = csv.reader(io.StringIO(messy.request("csv", **view)["text"].removeprefix("\ufeff")))
    assert header == ["id", "n", "city", "order day"]
    assert {row[2] for row in rows} == {"'=1+1"} and any(row[1].startswith("-") for row in rows)
    spark.run(messy.request("code", **view)["source"])
    assert evaluate(spark, "[view.columns, [str(row.id) for row in view.collect()]]") == [header, [r[0] for r in rows]]

    limited = Table.display(spark.notebook, "display(spark.range(100_001))").request("csv")
    assert (limited["row_count"], "100,000 rows" in limited["notice"]) == (100_000, True)


@local_only
def test_cell_returns_the_complete_value(spark):
    table = Table.display(spark.notebook, "select concat(repeat('x', 2000), id) as a, 1 as a from range(3)", "sql")
    assert table.request("cell", offset=2, column=0)["text"] == "x" * 2000 + "2"
    assert table.count_rows("a_2 = 1") == 3


@local_only
def test_pandas_frames_and_pulled_results_use_all_rows(spark):
    code = """
import numpy as np, pandas as pd
ages = pd.DataFrame({"Age": np.where(np.arange(5000) % 5, np.arange(5000), np.nan), "mixed": [1, "a"] * 2500})
ages.index = pd.Index([f"p{i}" for i in range(5000)], name="person")
ages.display()
ages.loc["p1", "Age"] = 1e9
"""
    table = Table.display(spark.notebook, code)
    assert table.saved["rows"][0] == ["p0", None, "1"]
    assert [table.count_rows(text) for text in ("Age > 4990", "Age is null", "mixed = a")] == [8, 1000, 2500]
    assert table.request("rows", sort=table.build_sort("-Age"))["rows"][0] == ["p4999", "4999.0", "a"]

    code = "import pyspark.pandas as ps\ndisplay(ps.range(5000).assign(x=lambda f: f.id.where(f.id > 9) / 2))"
    table = Table.display(spark.notebook, code)
    assert [table.count_rows(text) for text in ("id >= 4000", "x is null")] == [1000, 10]

    query = "select id, if(id % 2 = 0, double('NaN'), null) as x from range(9000) order by pmod(hash(id), 3)"
    table = Table.display(spark.notebook, query, "sql -o pulled --limit 2500")
    assert str(read_ids(table)) == spark.notebook.run("print(pulled.id.tolist())").stdout.strip()
    assert (table.count_rows(), table.count_rows("x is null") + table.count_rows("x = NaN")) == (2500, 2500)


@local_only
def test_bar_chart_has_the_largest_groups_and_the_rest(spark):
    code = "display(spark.range(1, 20_001).selectExpr('id', 'concat(\"s\", id % 50) store', 'id % 50 v', 'id % 11 s'))"
    table = Table.display(spark.notebook, code)
    chart = table.compute_chart("bar", x="store", y="v")
    assert [group["label"] for group in chart["categories"]] == [*(f"s{i}" for i in range(49, 10, -1)), "(other)"]
    assert get_marks(chart)["(other)", None] == 400 * sum(range(11))
    assert table.count_rows(conditions=[chart["series"][0]["points"][0]["condition"]]) == 400
    assert get_marks(table.compute_chart("bar", "mean", x="store", y="v"))["(other)", None] == 5
    assert get_marks(table.compute_chart("bar", "count_distinct", x="store", y="s"))["(other)", None] == 11
    # There are too many groups to merge in the driver.
    chart = table.compute_chart("bar", x="id", y="id", series="s")
    assert (len(chart["categories"]), len(chart["series"]), chart["row_count"]) == (40, 8, 20_000)
    assert sum(get_marks(chart).values()) == sum(range(20_001))
    series = table.compute_chart("bar", x="store", y="v", series="v")["series"]
    assert [item["label"] for item in series] == [*map(str, range(43, 50)), "(other)"]
    assert table.compute_chart()["spec"]["kind"] == "bar"


@local_only
def test_charts_state_how_they_bin_and_omit_rows(spark, messy):
    total = evaluate(spark, "messy.where('not isnan(x)').agg(F.sum('x')).first()[0]")
    missing_count = messy.count_rows("x is null or isnan(x)")
    for kind, columns, note in [
        ("scatter", {"x": "time", "y": "x", "series": "flag"}, "binned on a grid"),
        ("line", {"x": "time", "y": "x"}, "for each hour"),
        ("line", {"x": "id", "y": "x", "series": "n"}, "interval of 5"),
        ("histogram", {"x": "x"}, "omitted"),
    ]:
        chart = messy.compute_chart(kind, **columns)
        assert note in " ".join(chart["notes"]) and f"{missing_count} rows are omitted" in chart["notes"][-1]
        assert chart["row_count"] == 3000 - missing_count
        points = [point for series in chart["series"] for point in series["points"]]
        if kind != "histogram":  # A line's point is a sum, and a dot is a mean.
            sums = [point["y"] * (point["row_count"] if kind == "scatter" else 1) for point in points]
            assert sum(sums) == pytest.approx(total)
    chart = messy.compute_chart("scatter", view={"filter": "id < 5"}, x="id", y="price")
    assert ([point["x"] for point in chart["series"][0]["points"]], chart["notes"]) == ([0, 1, 2, 3, 4], [])


@local_only
def test_display_saves_a_chart(spark, messy):
    (output,) = [
        data for data in spark.run('messy.display(chart="bar", x="city", y="n")').displays if "<svg" in str(data)
    ]
    assert "New York" in str(output)
    assert "Did you mean 'city'?" in spark.run_expecting_error('display(messy, chart="bar", x="cty")').error
    assert "number column as y" in spark.run_expecting_error('display(messy, chart="line", x="n", y="city")').error


@local_only
def test_first_chart_of_a_sql_result_has_runnable_code(spark):
    query = "select date_add('2024-01-01', int(id)) as day, 100 as sales,\nid * 2.5 as revenue from range(9)"
    chart = Table.display(spark.notebook, query, "sql").compute_chart("scatter")
    assert (chart["x_title"], chart["y_title"]) == ("day", "revenue")
    assert "<svg" in str(spark.run(chart["code"]).displays)


@local_only
def test_chart_code_does_not_name_a_result_variable(spark):
    table = Table.display(spark.notebook, "__ = _7 = _private = spark.range(3)\ndisplay(_private)")
    assert table.compute_chart("bar", x="id")["code"].startswith("display(_private, ")


@local_only
def test_least_recently_used_handle_expires(spark):
    old, used = (Table.display(spark.notebook, "display(spark.range(3))") for _ in range(2))
    code = "from synapse_helper.driver import handles\nfor _ in range(200): handles.register_frame(frame)"
    spark.run("frame = spark.range(1)\n" + code)
    assert used.count_rows() == 3
    spark.run(code)
    assert expect_error(old, "count").code == "expired"
    assert used.count_rows() == 3


# The displayed rows take no time, and the second partition takes a minute.
SLOW = """spark.range(0, 2002, 1, 2).where("id < 1001 or reflect('java.lang.Thread', 'sleep', 60L) is not null")"""


def wait_for_tasks(notebook, request):
    notebook.read_until(lambda: any(reply.get("progress", {}).get("total_tasks") for reply in request.replies))


@threaded
def test_query_and_cell_are_interrupted_separately(spark):
    quick, slow = (Table.display(spark.notebook, f"display({frame})") for frame in ("spark.range(5000)", SLOW))
    cell = spark.send("import time\nprint('started', flush=True)\ntime.sleep(600)")
    spark.notebook.read_until(lambda: "started" in cell.stdout)
    superseded = slow.send("count", "slot")
    wait_for_tasks(spark.notebook, superseded)
    assert quick.send("count", "slot").wait_for_result() == {"row_count": 5000}
    with pytest.raises(RequestError, match="cancelled"):
        superseded.wait_for_result()
    assert not cell.idle

    running = slow.send("count", "slot")
    wait_for_tasks(spark.notebook, running)
    spark.notebook.interrupt()
    assert not spark.notebook.wait_for_reply(cell).ok
    count_jobs = "len(spark.sparkContext.statusTracker().getActiveJobsIds())"
    assert evaluate(spark, count_jobs) == 1
    slow.send("cancel", "slot").wait_for_result()
    deadline = time.monotonic() + 30
    while evaluate(spark, count_jobs):
        assert time.monotonic() < deadline


@threaded
def test_query_runs_while_a_cell_has_pending_tasks(spark):
    table = Table.display(spark.notebook, "display(spark.range(5000))")
    busy = """spark.range(0, 10**5, 1, 10**4).where("reflect('java.lang.Thread', 'sleep', 20L) is null")"""
    cell = spark.send(f"{busy}.count()")
    spark.notebook.read_until(lambda: "10,000 tasks" in str(cell.displays))
    assert table.send("count", filter="id >= 4000").wait_for_result(timeout=60) == {"row_count": 1000}
    assert not cell.idle
    spark.notebook.interrupt()
    assert not spark.notebook.wait_for_reply(cell).ok


@pytest.mark.pools(only=["livy-plain"])
def test_cancel_stops_the_job_of_a_shell_without_threads(spark):
    slow = Table.display(spark.notebook, f"display({SLOW})")
    request = slow.send("count", "slot")
    spark.notebook.read_until(lambda: any(reply.get("progress", {}).get("is_waiting") for reply in request.replies))
    slow.send("cancel", "slot").wait_for_result()
    assert spark.run("1 + 1", timeout=30).result == "2"
