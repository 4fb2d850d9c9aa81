"""A minimal Livy client for testing the fakes, independent of the product's client."""

from harness.waiting import wait_until

# This heap is too small for a JVM, so a session or batch with it fails immediately.
FAILING_REQUEST_FIELDS = {"driverMemory": "1k"}


def get_auth_headers(server, resource):
    return {"Authorization": "Bearer " + server.get_token(resource)}


class Livy:
    def __init__(self, server, url, headers):
        self.server, self.url, self.headers = server, url, headers

    def call(self, method, path, body=None):
        return self.server.send_request(method, self.url + path, body, self.headers)

    def get_json(self, path):
        return self.call("GET", path).assert_success().json()

    def wait_until_stable(self, path):
        """Waits until the session at `path` has started or the batch has terminated, and returns its JSON."""
        wait_until(lambda: self.get_json(path)["state"] in ("idle", "dead", "killed", "success"))
        return self.get_json(path)

    def start_session(self, request):
        path = f"/sessions/{self.call('POST', '/sessions', request).assert_success().json()['id']}"
        description = self.wait_until_stable(path)
        assert description["state"] == "idle", description
        return Session(self, path)


class Session:
    def __init__(self, livy, path):
        self.livy, self.path = livy, path

    def post(self, path, body=None):
        return self.livy.call("POST", self.path + path, body).assert_success().json()

    def submit(self, code, kind="pyspark"):
        return self.post("/statements", {"code": code, "kind": kind})["id"]

    def get_statement(self, statement_id):
        return self.livy.get_json(f"{self.path}/statements/{statement_id}")

    def cancel(self, statement_id):
        return self.post(f"/statements/{statement_id}/cancel")

    def wait_for_output(self, statement_id):
        return wait_until(lambda: self.get_statement(statement_id)["output"])

    def run(self, code, kind="pyspark"):
        return self.wait_for_output(self.submit(code, kind))

    def run_for_text(self, code, kind="pyspark"):
        output = self.run(code, kind)
        assert output["status"] == "ok", output
        return output["data"]["text/plain"]
