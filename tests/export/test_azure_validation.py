"""The real azure-ai-ml accepts every file that export writes."""

import json
from pathlib import Path

import pytest
from harness.paths import get_tool_python
from harness.user import User
from notebook_files import SAMPLES, copy_samples, write_notebook

CLOUD_NOTEBOOK = """
--- parameters
separator = "="
answer = "no"
day = "2024-01-01"
clock = "12:30"
code = "007"
source = "abfss://raw@account.dfs.core.windows.net/people/"
name = "a name that the SDK has too"
---
%%synapse start -c attached -e myenv --executor-memory 8g
{"spark.dynamicAllocation.enabled": true, "spark.dynamicAllocation.maxExecutors": 6, "spark.sql.shuffle.partitions": 8}
---
%synapse resolve asset=azureml:titanic:1 stored=azureml://datastores/workspaceblobstore/paths/data/a.csv
---
%%synapse -i separator,answer,day,clock,code,source,name
frame = spark.read.csv([source, asset, stored, "s3://bucket/a.csv", "adl://a.azuredatalakestore.net/x"], sep=separator)
frame.write.mode("overwrite").parquet(f"wasbs://clean@account.blob.core.windows.net/people/{day}")
"""
NOTEBOOK_WITHOUT_ARGUMENTS = (
    "---\n%synapse start -c serverless --instance-type Standard_E8S_V3\n---\n%%synapse\nspark.range(1).show()"
)
EXPORT_ARGUMENTS = {
    **{sample.stem: [sample.stem] for sample in SAMPLES.glob("*.txt")},
    "attached": ["cloud", "--use-identity"],
    "serverless": ["cloud", "-c", "serverless", "-e", "conda.yml", "--identity", "managed"],
    "livy": ["cloud", "-c", "https://livy.example.com", "--environment-version", "3"],
    "no_arguments": ["2024 report"],
}


@pytest.fixture(scope="module")
def validation_results(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("export"))
    copy_samples(user.working_directory)
    # The SDK accepts a local input only from the git repository that contains the job file.
    user.run_program("git", "init")
    write_notebook(user.working_directory / "cloud.ipynb", CLOUD_NOTEBOOK)
    write_notebook(user.working_directory / "2024 report.ipynb", NOTEBOOK_WITHOUT_ARGUMENTS)
    (user.working_directory / "conda.yml").write_text("dependencies:\n  - numpy\n")
    for directory, arguments in EXPORT_ARGUMENTS.items():
        user.run("export", *arguments, "-o", f"jobs/{directory}", "--schedule", "30 6 * * 1-5")
    (user.working_directory / "jobs" / "broken").mkdir()
    component = (user.working_directory / "jobs" / "wrangle" / "component.yaml").read_text()
    (user.working_directory / "jobs" / "broken" / "component.yaml").write_text(component)
    files = [
        path.relative_to(user.working_directory)
        for path in user.working_directory.glob("jobs/*/*.yaml")
        if path.stem != "conda"
    ]
    process = user.run_program(get_tool_python("vendors"), Path(__file__).with_name("validate_with_sdk.py"), *files)
    return json.loads(process.stdout)


@pytest.mark.parametrize("directory", sorted(EXPORT_ARGUMENTS))
def test_sdk_accepts_exported_files(validation_results, directory):
    for file in ("job", "component", "pipeline", "schedule"):
        result = validation_results[f"jobs/{directory}/{file}.yaml"]
        assert result["passed"], f"{file}.yaml: {result['message']}"


def test_sdk_rejects_component_without_code(validation_results):
    assert not validation_results["jobs/broken/component.yaml"]["passed"]


def test_sdk_reads_parameters_with_original_types(validation_results):
    inputs = validation_results["jobs/attached/job.yaml"]["inputs"]
    expected = {"separator": "=", "answer": "no", "day": "2024-01-01", "clock": "12:30", "code": "007"}
    assert {name: inputs[name] for name in expected} == expected
    inputs = validation_results["jobs/awkward_values/job.yaml"]["inputs"]
    assert (inputs["ratio"], inputs["blank"], inputs["enabled"]) == (1e-05, "", True)
