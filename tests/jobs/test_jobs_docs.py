"""The examples of docs/jobs.md."""

import json
import re
import shlex

from harness.paths import ROOT
from job_helpers import write_files, write_job

PAGE = (ROOT / "docs" / "jobs.md").read_text()


def read_example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_first_job_example_runs(user):
    write_files(user, {"job.yaml": read_example("yaml"), "src/count.py": read_example("python")})
    plan, _, status, listing = (user.run(*shlex.split(line)[1:]).stdout for line in read_example("sh").splitlines())
    assert json.loads(plan)["args"] == ["10", str(user.working_directory / "counted")]
    assert (user.working_directory / "counted" / "part-00000").read_text() == "0\n1\n2\n"
    assert "succeeded" in status
    assert [job["name"] for job in json.loads(listing)] == ["first"]


def test_sagemaker_example_accepts_any_number_of_jars(user):
    user.config.write_text(read_example("toml"))
    jars = [f"s3://bucket/libraries/library-{number}.jar" for number in range(50)]
    write_job(user, extra_yaml=f"jars: {json.dumps(jars)}")
    plan = json.loads(user.run("job", "run", "job.yaml", "-c", "aws", "--dry-run").stdout)
    assert plan["CreateProcessingJob"]["StoppingCondition"] == {"MaxRuntimeInSeconds": 1200}
    environment, conf = plan["configuration.json"]
    assert environment["Configurations"][0]["Properties"] == {"STAGE": "test"}
    assert conf["Properties"]["spark.jars"].split(",") == jars
