"""`synapse-kernel pools` and `doctor`."""

import http.server
import json
import re
import socket
import threading
import venv

import pytest
from harness.fakes import start_fake
from harness.paths import ROOT
from harness.runtimes import OLDEST_POOL


def run_doctor(user, *args):
    result = user.run("doctor", "--json", *args, check=False)
    findings = {finding["check"]: finding for finding in json.loads(result.stdout)}
    assert result.returncode == any(finding["status"] == "failed" for finding in findings.values())
    return findings


def get_failures(findings):
    return {check: finding["detail"] for check, finding in findings.items() if finding["status"] == "failed"}


def test_pools_lists_built_in_configured_sparkmagic_and_attached_pools(user):
    (user.home / ".sparkmagic").mkdir()
    credentials = {"url": "https://old.example.com", "username": "u", "password": "hunter2", "auth": "Basic_Access"}
    (user.home / ".sparkmagic" / "config.json").write_text(json.dumps({"kernel_python_credentials": credentials}))
    user.config.write_text('default_pool = "attached"\n')
    with start_fake("azureml", user) as server:
        workspace = server.details["workspace_args"].split()
        listings = json.loads(user.run("pools", "--json", *workspace).stdout)
        text = user.run("pools", *workspace).stdout
        server.inject_fault("403", path="/computes", times=-1)
        forbidden = user.run("pools", *workspace, check=False)

    assert {pool["name"]: pool["source"] for pool in listings} == {
        "local": "built in",
        "serverless": "built in",
        "azureml": "config",
        "sparkmagic": "sparkmagic",
        "attached": "attached",
        "second-pool": "attached",
    }
    assert re.search(r"attached \(default\) +azureml +attached +Synapse pool warehouse/sparkpool", text)
    assert "hunter2" not in text + str(listings)
    assert forbidden.returncode == 1
    assert "sparkmagic" in forbidden.stdout
    assert "AzureML Data Scientist" in forbidden.stderr


def test_pools_accepts_the_documented_config_file(user):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "pools.md").read_text(), re.DOTALL)
    user.config.write_text("\n".join(examples))
    # With no Azure credentials, the workspace's attached pools are omitted.
    listings = json.loads(user.run("pools", "--json", check=False).stdout)
    names = re.findall(r"^\[pools\.([\w-]+)\]", "\n".join(examples), re.MULTILINE)
    assert len(names) > 3
    assert {pool["name"] for pool in listings if "problem" not in pool} >= set(names)


def test_doctor_passes_after_install(user):
    assert "Run `synapse-kernel install`" in user.run("doctor", check=False).stdout
    user.install()
    with start_fake("synapse", user) as server:
        findings = run_doctor(user, *server.details["workspace_args"].split())
        assert server.list_requests("POST|PUT|DELETE", host="synapse|management") == []
    assert {finding["status"] for finding in findings.values()} == {"ok"}
    assert {"Java", "PySpark", "Local cells", "Kernelspec", "Pool synapse", "Pool serverless"} <= set(findings)


def test_doctor_reports_missing_dependencies_with_their_fixes(user, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    user.env["PATH"] = str(tmp_path / "bare" / "bin")
    user.env.pop("JAVA_HOME", None)

    failures = get_failures(run_doctor(user))

    assert "Install Java 25" in failures["Java"]
    assert re.search(r"bare/bin/python3? -m pip install --upgrade .pyspark", failures["PySpark"])
    assert "-m pip install ipykernel" in failures["Local cells"]

    user.config.write_text('default_pool = "aws"\n[pools.aws]\ntype = "sagemaker"\nregion = "us-east-1"\n')
    findings = run_doctor(user)
    assert findings["Java"]["status"] == findings["DataFrames"]["status"] == "warning"
    assert "aws configure" in findings["Pool aws"]["detail"]

    user.env["PATH"] = ""
    assert "no Python was found" in get_failures(run_doctor(user))["Python"]


def test_doctor_rejects_a_local_python_older_than_3_11(user):
    detail = get_failures(run_doctor(user, "--python", str(OLDEST_POOL.python)))["Local cells"]
    assert "Python 3.9" in detail
    assert "3.11 or later" in detail
    assert "install --python PATH" in detail


@pytest.fixture
def web_server_url():
    class PageHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path.startswith("/page") else 404)
            self.end_headers()
            self.wfile.write(b"<html>Welcome</html>")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), PageHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_doctor_diagnoses_each_pool(user, web_server_url):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        cases = {
            "closed": (f'url = "http://127.0.0.1:{closed.getsockname()[1]}"', "that the server is running"),
            "silent": (f'url = "http://127.0.0.1:{silent.getsockname()[1]}"', "no response within 3s"),
            "path": (f'url = "{web_server_url}"', "No Livy API at"),
            "page": (f'url = "{web_server_url}/page"', "Check the URL"),
            "token": (f'url = "{web_server_url}"\ntoken_env = "UNSET"', "UNSET is not set"),
            "ca": (f'url = "{web_server_url}"\nca_file = "none.pem"', "none.pem"),
        }
        user.config.write_text("".join(f"[pools.{name}]\n{entry}\n" for name, (entry, _) in cases.items()))
        failures = get_failures(run_doctor(user, "--timeout", "3s"))
    for name, (_, hint) in cases.items():
        assert hint in failures[f"Pool {name}"]

    assert 'did you mean "closed"' in get_failures(run_doctor(user, "-c", "closd"))["Pool closd"]
    user.config.write_text('[pools.team]\nurl = "https://livy.example.com"\npasword_env = "X"\n')
    assert 'config.toml:3: pool "team": unknown key "pasword_env"' in get_failures(run_doctor(user))["Config file"]


@pytest.mark.parametrize(
    ("kind", "fault", "hint"),
    [
        ("synapse", "403", "Synapse Compute Operator"),
        ("fabric", "401", "az login"),
        ("emr-serverless", "403", "AccessLivyEndpoints"),
    ],
)
def test_doctor_names_the_missing_role(user, kind, fault, hint):
    with start_fake(kind, user) as server:
        server.inject_fault(fault, times=-1)
        assert hint in get_failures(run_doctor(user, "-c", server.pool))[f"Pool {server.pool}"]
