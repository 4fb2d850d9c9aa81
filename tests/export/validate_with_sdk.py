"""Loads each named file with azure-ai-ml, and prints the validation result and a job's inputs as JSON."""

import json
import sys
from pathlib import Path

from azure.ai.ml import load_component, load_job
from azure.ai.ml.entities._load_functions import load_schedule

LOADERS = {"job": load_job, "pipeline": load_job, "component": load_component, "schedule": load_schedule}

report = {}
for name in sys.argv[1:]:
    try:
        loaded = LOADERS[Path(name).stem](name)
        # A standalone job is checked as it is turned into a request.
        if Path(name).stem == "job":
            loaded._to_rest_object()
        result = loaded._validate()
        report[name] = {"passed": result.passed and not result._warnings, "message": repr(result)}
        if Path(name).stem == "job":
            report[name]["inputs"] = {key: getattr(value, "_data", value) for key, value in loaded.inputs.items()}
    except Exception as error:
        report[name] = {"passed": False, "message": f"{type(error).__name__}: {error}"}
print(json.dumps(report, default=str))
