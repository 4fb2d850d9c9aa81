"""A SQL cell takes everything that spark.sql takes."""

import ast

import pytest

STATEMENTS = {
    "raw SET": ("set test.p = /data/*/x; select '${test.p}'", "/data/*/x"),
    "apostrophe in SET": ('set test.p = O\'Brien;\nselect "${test.p}"', "O'Brien"),
    "option in SET": ("set test.p = -Xss1m --add-opens=a:b; select '${test.p}'", "-Xss1m --add-opens=a:b"),
    "backquoted SET": ("set test.p = `a;b`; select '${test.p}'", "a;b"),
    "marker in SET": ("set test.p = :two; select ${test.p}", 2),
    "RESET": ("set test.p = 1; reset test.p; select :two", 2),
    "prefixed variable": ("set test.p = 3; select ${sparkconf:test.p}", 3),
    "nested comment": ("select /* a /* b; */ c; :none */ 1 -- it's; \\\n; continued\n+ 1", 2),
    "hint": ("select /*+ repartition(:two) */* from range(1)", 0),
    "raw string": (r"select 1; select r'\' || ';'", "\\;"),
    "keywords as columns": (
        "select 1; select case when begin < end then end end from values (1, 5) as t(begin, end);",
        5,
    ),
    "struct type": ("select cast(struct(:two) as struct<a :int>).a", 2),
}
SPARK_4_STATEMENTS = {
    "block": ("begin declare x int default 1; set x = x + 1; select x; end", 2),
    "statements around a script": ("set test.p = 4; begin not atomic begin end; end; select ${test.p}", 4),
    "labels": (
        """begin
             declare n int default 0;
             outer_loop :loop
               `inner loop`: while true do
                 set n = n + :two;
                 if n > 5 then leave outer_loop; elseif n > 2 then iterate outer_loop; end if;
               end while `inner loop`;
             end loop outer_loop;
             select n;
           end""",
        6,
    ),
    "CASE statement and expression": (
        """begin
             declare date int default :two;
             case when case when date = 1 then 0 else 2 end = date then begin set date = 7; end;
             else set date = 8; end case;
             case date when 7 then select case when true then date end; end case;
           end;""",
        7,
    ),
    "REPEAT and FOR": (
        """begin
             declare total int default 0;
             repeat set total = total + 1; until total >= :two end repeat;
             for r as select begin, end from values (1, 11) as t(begin, end) do
               set total = total + r.end - r.begin;
             end for;
             select total;
           end""",
        12,
    ),
    "handler": (
        """begin
             declare result string default 'none';
             begin
               declare exit handler for sqlstate value '22012', sqlstate '22003' begin set result = 'handled;'; end;
               select 1 / 0;
             end;
             select result;
           end""",
        "handled;",
    ),
    "cursor": (
        """set spark.sql.scripting.cursorEnabled = true;
           begin
             declare n int;
             declare c cursor for select :own + 1;
             open c using :two as own; fetch c into n; close c;
             select n;
           end""",
        3,
    ),
    "session variable": ("declare or replace test_v int; set var test_v = 1+:two; select test_v", 3),
    "EXECUTE IMMEDIATE": ("execute immediate 'select :own + 1' using :two as own", 3),
    "pipe": ("from range(5) |> where id = :two |> extend id + :two as n |> select n", 4),
    "cast": ("select '1'::int + :two::int", 3),
    "variant path": ("""select v:a.b::int + v :a.b::int + :two from (select parse_json('{"a": {"b": 1}}') as v)""", 4),
}
METRIC_VIEW_QUERY = """create or replace view test_source as select * from range(3);
create or replace view test_metrics with metrics language yaml as $yaml$
version: 0.1  # It's YAML; :none is no marker.
source: test_source
dimensions: [{name: id, expr: id}]
measures: [{name: total, expr: sum(id)}]
$yaml$;
select measure(total) from test_metrics"""


def get_spark_version(spark):
    return tuple(map(int, ast.literal_eval(spark.run("spark.version").result).split(".")[:2]))


def query_value(spark, sql):
    spark.run("two = 2")
    spark.run(sql, "sql -o result")
    return ast.literal_eval(spark.notebook.run("result.iloc[:, 0].tolist()").result)


@pytest.mark.parametrize("name", STATEMENTS)
def test_statements(spark, name):
    sql, expected = STATEMENTS[name]
    assert query_value(spark, sql) == [expected]


@pytest.mark.parametrize("name", SPARK_4_STATEMENTS)
def test_spark_4_statements(spark, name):
    sql, expected = SPARK_4_STATEMENTS[name]
    if get_spark_version(spark) >= (4, 2):
        assert query_value(spark, sql) == [expected]
    else:
        # The error must be Spark's own, and not a missing variable from a misread colon.
        spark.run("two = 2")
        assert "ParseException" in spark.run_expecting_error(sql, "sql").error


def test_dollar_quoted_string(spark):
    if get_spark_version(spark) < (4, 2):
        assert "ParseException" in spark.run_expecting_error(METRIC_VIEW_QUERY, "sql").error
    else:
        assert query_value(spark, METRIC_VIEW_QUERY) == [3]
    spark.run("drop view if exists test_metrics; drop view test_source", "sql")


@pytest.mark.parametrize("line", ["sql", "sql -o plan"])
def test_plan_is_printed_in_full(spark, line):
    columns = ", ".join(f"id + {n} as column_{n}" for n in range(100))
    cell = spark.run(f"explain formatted select {columns} from range(3)", line)
    assert cell.stdout.startswith("== Physical Plan ==\n") and "column_99" in cell.stdout
    assert len(cell.stdout) > 2000 and "<table" not in str(cell.displays)


@pytest.mark.parametrize(
    ("statement", "line", "quoted"),
    [
        pytest.param("select id,\n  amout\nfrom range(3)", 7, "amout", id="analysis"),
        pytest.param("select id\nfrom range(3) wher id = 1", 7, "from range(3) wher id = 1", id="syntax"),
        pytest.param("select *\n\nfrom no_such_table", 8, "from no_such_table", id="table"),
        pytest.param("select raise_error('failed')\nfrom range(1)", 6, "select raise_error('failed')", id="run time"),
    ],
)
def test_error_quotes_the_line_of_the_cell(spark, statement, line, quoted):
    error = spark.run_expecting_error(f"select 1;\nselect\n2;\n-- a comment\n{statement}", "sql").error
    assert f">, line {line}\n    {quoted}\n" in error
    assert "\n\n\n" not in error


def test_error_in_a_script_quotes_the_line_of_the_cell(spark):
    error = spark.run_expecting_error("select 1;\nbegin\n  select 2;\n  select amout;\nend", "sql").error
    expected = "line 5\n    select amout;\n" if get_spark_version(spark) >= (4, 0) else "line 3\n    begin\n"
    assert expected in error


def test_missing_variable_stops_the_cell_before_its_first_statement(spark):
    spark.run("threshold = 1")
    assert "Did you mean 'threshold'?" in spark.run_expecting_error("set test.ran = yes; select :treshold", "sql").error
    assert spark.run("spark.conf.get('test.ran', 'no')").result == "'no'"


def test_outputs_are_assigned_all_or_none(spark):
    spark.notebook.run("first = 'old'")
    assert "'second'" in spark.run_expecting_error("first, second = 'new', (n for n in [1])", "-o first,second").error
    assert spark.notebook.run("first").result == "'old'"
