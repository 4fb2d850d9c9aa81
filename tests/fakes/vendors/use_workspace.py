"""Reads the workspace fake with Microsoft's own client."""

import json
import sys

from azure.ai.ml import MLClient
from azure.identity import EnvironmentCredential

client = MLClient.from_config(EnvironmentCredential(), path=sys.argv[1], enable_telemetry=False)
result = {
    "computes": {compute.name: compute.type for compute in client.compute.list()},
    "conda": client.environments.get("myenv", "2").conda_file["dependencies"],
    "container": client.datastores.get("workspaceblobstore").container_name,
    "data": client.data.get("titanic", label="latest").path,
}
print(json.dumps(result))
