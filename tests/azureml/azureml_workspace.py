"""A user with job files, in a directory whose config.json names the Azure ML fake."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.fakes import FakeServer, start_fake
from harness.user import User

TEST_DIRECTORY = Path(__file__).parent
BLOBS = "wasbs://default@workspacestore.blob.core.windows.net/"


@dataclass
class Workspace:
    user: User
    server: FakeServer

    def submit_job(self, *args):
        return json.loads(self.user.run("job", "run", *args, "--detach", "--json").stdout)

    def get_job_error(self, *args):
        result = self.user.run("job", *args, check=False)
        assert result.returncode != 0, result.stdout
        return result.stderr

    def get_last_job(self):
        """Returns the properties of the last submitted job."""
        return self.server.list_requests("PUT", "/jobs/")[-1].json()["properties"]

    def get_resource(self, path):
        details = self.server.details
        url = (
            f"https://management.azure.com/subscriptions/{details['subscription_id']}/resourceGroups/{details['resource_group']}"
            f"/providers/Microsoft.MachineLearningServices/workspaces/{details['workspace_name']}{path}?api-version=2023-04-01"
        )
        token = self.server.get_token("https://management.azure.com")
        return (
            self.server.send_request("GET", url, headers={"Authorization": f"Bearer {token}"}).assert_success().json()
        )

    def read_rows(self, prefix):
        parts = [uri for uri in self.server.list(BLOBS + prefix) if uri.endswith(".csv")]
        return sorted(line for uri in parts for line in self.server.get(uri).decode().split())

    def copy_with_edit(self, file, old, new, save_as="edited.yaml"):
        text = (self.user.working_directory / file).read_text()
        assert old in text
        (self.user.working_directory / save_as).write_text(text.replace(old, new))
        return save_as


@contextmanager
def start_workspace(directory, *flags):
    user = User(directory)
    shutil.copytree(TEST_DIRECTORY / "jobs", user.working_directory, dirs_exist_ok=True)
    with start_fake("azureml", user, *flags) as server:
        shutil.copy(server.details["workspace_file"], user.working_directory / "config.json")
        yield Workspace(user, server)
