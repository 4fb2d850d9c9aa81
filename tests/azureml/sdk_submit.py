"""Submits job files with Azure ML's SDK, as `az ml` does. The paths are the arguments, or else the lines of stdin."""

import sys
from pathlib import Path

from azure.ai.ml import MLClient, load_component, load_job
from azure.ai.ml.entities._load_functions import load_schedule
from azure.identity import EnvironmentCredential

client = MLClient.from_config(EnvironmentCredential(), show_progress=False, enable_telemetry=False)
for line in sys.argv[1:] or sys.stdin:
    file = Path(line.strip())
    text = file.read_text()
    if "schedule.schema" in text:
        client.schedules.begin_create_or_update(load_schedule(file)).result()
    elif "sparkComponent.schema" in text:
        client.components.create_or_update(load_component(file))
    else:
        client.jobs.create_or_update(load_job(file))
    print("sent", flush=True)
