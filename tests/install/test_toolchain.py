"""The supported combinations of Python, pandas, Spark and Java, and the errors for the others."""

import pytest
from harness.runtimes import NEWEST_LOCAL
from harness.user import User

UDFS = """%%synapse -o result
import pandas
from pyspark.sql import functions as F

@F.pandas_udf("string")
def to_upper(names: pandas.Series) -> pandas.Series:
    return names.str.upper()

increment = F.udf(lambda value: value + 1, "long")
result = people.select(to_upper("name").alias("name"), increment("age").alias("age")).orderBy("age")
display(result)
"""


def test_local_pool_on_python_3_15_with_pandas_3(tmp_path):
    with User(tmp_path, NEWEST_LOCAL).notebook() as notebook:
        versions = notebook.run("import sys, pandas; print(sys.version_info[:2], pandas.__version__[0])")
        assert versions.stdout == "(3, 15) 3\n"
        notebook.run("people = pandas.DataFrame({'name': ['ann', None], 'age': [30, 40]})")
        notebook.run("%synapse start")
        notebook.run("%synapse push people --to-spark")
        cell = notebook.run(UDFS)
        assert cell.stderr == ""
        assert any("ANN" in display.get("text/html", "") for display in cell.displays)
        assert notebook.run("result.fillna('missing').values.tolist()").result == "[['ANN', 31], ['missing', 41]]"
        assert "Python 3.14" in notebook.run_expecting_error("%%synapse\nimport pyspark.pandas").error


@pytest.mark.parametrize("interface", ["start", "doctor"])
def test_unsupported_java_is_reported_with_both_versions(user, tmp_path, interface):
    java = tmp_path / "jdk" / "bin" / "java"
    java.parent.mkdir(parents=True)
    java.write_text("#!/bin/sh\necho 'openjdk full version \"11.0.30+7\"' >&2\n")
    java.chmod(0o755)
    user.env["JAVA_HOME"] = str(java.parents[1])
    spark_version = user.run_program(user.python, "-c", "import pyspark; print(pyspark.__version__)").stdout.strip()
    if interface == "doctor":
        user.install()
        result = user.run("doctor", check=False)
        assert result.returncode == 1
        message = result.stdout
    else:
        with user.notebook() as notebook:
            message = notebook.run_expecting_error("%synapse start").error
    assert f"Spark {spark_version} does not run on Java 11" in message
    assert "set JAVA_HOME" in message
