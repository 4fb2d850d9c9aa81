"""The dependency rules of synapse_helper, and its agreement with the Go protocol."""

import ast
import graphlib
import importlib.util
import re
import subprocess
import sys

import pytest
from harness.paths import ROOT
from synapse_helper import protocol

PYTHON_ROOT = ROOT / "internal" / "python"
TREES = {
    ".".join(path.relative_to(PYTHON_ROOT).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
    for path in (PYTHON_ROOT / "synapse_helper").rglob("*.py")
}
ALLOWED_IMPORTS = {
    "codec": set(),
    "jvm": {"protocol"},
    "spark": {"jvm", "codec", "protocol"},
    "ipython": {"codec", "wire", "spark.pandas_api"},
    "utilities": {"spark", "jvm", "codec", "protocol"},
    "driver": {"utilities", "spark", "jvm", "codec", "protocol", "wire"},
    "hosts": {"driver", "utilities", "spark", "jvm", "codec", "protocol", "wire"},
}
# The mailbox's modules call Hadoop and Java's cryptography, and not Spark.
JVM_MODULES = tuple(f"synapse_helper.{name}" for name in ("jvm.", "hosts.mailbox_storage", "hosts.mailbox_crypto"))
JVM_NAME = re.compile(r"py4j.*|SparkContext|SparkFiles|sparkContext|rdd|_sc|_gateway|_j(?!son|oin)[a-zA-Z_]+")


def list_imports(module):
    """Returns the package's modules that `module` imports anywhere, including inside functions."""
    imported = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            imported |= {base} if base in TREES else {f"{base}.{alias.name}" for alias in node.names}
    return imported


def list_jvm_names(tree):
    names = (getattr(node, field, None) for node in ast.walk(tree) for field in ("attr", "id", "module", "name"))
    return {name for name in names if isinstance(name, str) and JVM_NAME.fullmatch(name)}


def test_imports_have_no_cycle():
    graph = {module: list_imports(module) for module in TREES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(TREES)


@pytest.mark.parametrize("subpackage", ALLOWED_IMPORTS)
def test_imports_follow_the_layers(subpackage):
    allowed = tuple(f"synapse_helper.{name}" for name in {subpackage, *ALLOWED_IMPORTS[subpackage]})
    modules = [module for module in TREES if module.startswith(f"synapse_helper.{subpackage}.")]
    assert modules
    assert [(module, name) for module in modules for name in list_imports(module) if not name.startswith(allowed)] == []


@pytest.mark.parametrize(
    "module", ["spark.sqlbind", "spark.noise", "spark.pandas_api", "spark.overlay_environment", "driver.shell"]
)
def test_standalone_module_imports_nothing_from_the_package(module):
    assert list_imports(f"synapse_helper.{module}") == set()


def test_only_the_jvm_subpackage_calls_the_jvm():
    jvm_names = (list_jvm_names(TREES[f"synapse_helper.jvm.{name}"]) for name in ("application", "dataframes"))
    assert {"_jdf", "_jsc", "SparkContext", "py4j.protocol"} <= set().union(*jvm_names)
    found = {module: list_jvm_names(tree) for module, tree in TREES.items() if not module.startswith(JVM_MODULES)}
    assert {module: names for module, names in found.items() if names} == {}


def test_protocol_matches_the_go_structs():
    paths = [*(ROOT / "internal" / "protocol").glob("*.go"), ROOT / "internal" / "cell" / "sql.go"]
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    structs = dict(re.findall(r"(?ms)^type (\w+) struct \{$(.*?)^\}", source))

    def list_json_keys(name):
        embedded = re.findall(r"(?m)^\t(\w+)$", structs[name])
        return set(re.findall(r'json:"(\w+)', structs[name])).union(*map(list_json_keys, embedded))

    messages = {name: value for name, value in vars(protocol).items() if hasattr(value, "__required_keys__")}
    assert len(messages) > 10
    for name, message in messages.items():
        assert set(message.__annotations__) == list_json_keys(
            name.removesuffix("Info") if name not in structs else name
        )
    assert re.search(r"\bVersion = (\d+)", source)[1] == str(protocol.VERSION)


@pytest.mark.parametrize(("pandas_version", "has_hint"), [("3.1.0", True), ("2.3.3", False)])
def test_install_import_hint_explains_a_failure_on_pandas_3(tmp_path, pandas_version, has_hint):
    (tmp_path / "pyspark" / "pandas").mkdir(parents=True)
    (tmp_path / "pyspark" / "__init__.py").touch()
    (tmp_path / "pyspark" / "pandas" / "__init__.py").write_text("from pandas import removed_name")
    (tmp_path / "pandas.py").write_text(f"__version__ = {pandas_version!r}")
    code = "from synapse_helper.spark import pandas_api; pandas_api.install_import_hint(); import pyspark.pandas"
    result = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=tmp_path,
        env={"PYTHONPATH": PYTHON_ROOT},
        capture_output=True,
        text=True,
    )
    error = result.stderr.splitlines()[-1]
    assert error.startswith("ImportError") and "removed_name" in error
    assert ("Use Python 3.14" in error) == has_hint
