"""Jupyter's own conformance suite."""

import os
from unittest import mock

import jupyter_kernel_test
import pytest
from harness.ports import choose_kernel_ports
from jupyter_client.connect import LocalPortCache


@pytest.fixture(scope="module", autouse=True)
def environment(installed):
    with mock.patch.dict(os.environ, installed.env, clear=True):
        yield


@pytest.fixture(scope="class", autouse=True)
def kernel_ports():
    """The suite creates a KernelManager for each class, and has no parameter for its ports."""
    with mock.patch.object(LocalPortCache, "find_available_port", side_effect=choose_kernel_ports().values()) as find:
        yield
    assert find.called


class TestKernel(jupyter_kernel_test.KernelTests):
    kernel_name = "synapse"
    language_name = "python"
    file_extension = ".py"
    code_hello_world = "print('hello, world')"
    code_stderr = "import sys; print('oops', file=sys.stderr)"
    completion_samples = [{"text": "zi", "matches": {"zip"}}]
    complete_code_samples = ["1", "def f():\n    return 1\n\n"]
    incomplete_code_samples = ["print('''open", "def f():"]
    invalid_code_samples = ["import = 7q"]
    code_page_something = "zip?"
    code_generate_error = "1 / 0"
    code_execute_result = [{"code": "1+2+3", "result": "6"}, {"code": "'a' * 2", "result": "'aa'"}]
    code_display_data = [{"code": "from IPython.display import HTML; display(HTML('<b>a</b>'))", "mime": "text/html"}]
    code_history_pattern = "1?2*"
    # Not "range": there IPython numbers the current session 0, where the suite expects its real number.
    supported_history_operations = ("tail", "search")
    code_inspect_sample = "zip"
    code_clear_output = "from IPython.display import clear_output; clear_output()"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # The suite's timeouts are short, and assume that a kernel that replies has started Python.
        cls.kc.execute_interactive("", timeout=60)


class TestWelcome(jupyter_kernel_test.IopubWelcomeTests):
    kernel_name = "synapse"
    support_iopub_welcome = True
