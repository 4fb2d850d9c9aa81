"""Runs a notebook in the kernel and as an exported job, and compares the outcomes."""

import re
import shutil
from dataclasses import dataclass, field

from notebook_files import parse_notebook, read_data, write_notebook

INPUT_FILES = {
    "sales.csv": "file,amount\nsales.csv,1\ncosts.csv,2\nsales.csv,3\n",
    "costs.csv": "file,amount\ncosts.csv,40\n",
    "data/north.csv": "file,amount\nnorth.csv,500\n",
    "data/south.csv": "file,amount\nsouth.csv,6000\n",
    "out/earlier/result.txt": "an earlier run's output\n",
}
# Runs once on each side, and defines sys.reset_state, which undoes what a notebook can change.
DEFINE_RESET = """
def define_reset():
    import builtins, decimal, importlib, os, random, sys

    namespaces = [(namespace, set(namespace)) for namespace in (globals(), vars(builtins))]
    environment, import_path = dict(os.environ), list(sys.path)

    def reset_state():
        for namespace, names in namespaces:
            for name in set(namespace) - names:
                del namespace[name]
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(os.getcwd()):
                del sys.modules[name]
        os.environ.clear()
        os.environ.update(environment)
        sys.path[:] = import_path + [path for path in sys.path if path not in import_path and os.path.isabs(path)]
        importlib.invalidate_caches()
        decimal.setcontext(decimal.Context())
        random.seed()

    sys.reset_state = reset_state

define_reset()
"""
RESET = "__import__('sys').reset_state()"
# A pipeline that a user writes around the exported component. It has none of the tags that export records.
USER_PIPELINE = "user_pipeline.yaml"
LOCATION = re.compile(r"(cell \d+|\.py), line \d+")


@dataclass
class Case:
    """A notebook in the format of notebook_files.py. Its results are the lines that Spark cells print with `result`."""

    notebook: str
    files: dict = field(default_factory=dict)
    # Values for `job run -p`. The kernel runs the notebook with these values in its parameters cell.
    parameters: dict = field(default_factory=dict)
    job_file: str = "job.yaml"
    # Whether export sees the files that the notebook wrote, or a fresh checkout.
    exports_after_run: bool = False

    def __str__(self):
        files = "".join(f"=== {name}\n{text}\n" for name, text in self.files.items())
        options = f"{self.job_file}, parameters={self.parameters}, exports_after_run={self.exports_after_run}"
        return f"{self.notebook}\n{files}=== {options}"


@dataclass
class Outcome:
    results: list
    files: dict
    has_failed: bool
    error: str = field(compare=False)


@dataclass
class Comparison:
    expected: Outcome
    actual: Outcome = None
    rejection: str = ""

    def describe_difference(self):
        """Returns an empty string if the job equals the notebook, or export rejected it with a cell and line."""
        if self.rejection:
            return "" if LOCATION.search(self.rejection) else f"rejected with no cell and line:\n{self.rejection}"
        expected, actual = (
            {"failed": outcome.has_failed, "results": outcome.results, **outcome.files}
            for outcome in (self.expected, self.actual)
        )
        lines = [
            f"{key}: notebook {expected.get(key)}, job {actual.get(key)}"
            for key in sorted({*expected, *actual})
            if expected.get(key) != actual.get(key)
        ]
        return "\n".join([*lines, self.actual.error[-1500:]]) if lines else ""


class Comparator:
    """Reuses one kernel, session and directory, since the session's JVM cannot change its working directory."""

    def __init__(self, user, kernel, spark):
        self.user, self.kernel, self.spark = user, kernel, spark
        self.job_directory = user.working_directory / "job"
        kernel.run("%synapse start")
        self.session_files = set(user.working_directory.iterdir())
        kernel.run(DEFINE_RESET)
        kernel.run(f"%%synapse{DEFINE_RESET}")

    def compare(self, case):
        shutil.rmtree(self.job_directory, ignore_errors=True)
        self.restore_files(case)
        expected = self.run_notebook(case)
        if not case.exports_after_run:
            self.restore_files(case)
        export = self.user.run("export", "main.ipynb", "-o", "job", check=False)
        if export.returncode:
            return Comparison(expected, rejection=export.stderr)
        self.restore_files(case)
        return Comparison(expected, self.run_job(case))

    def restore_files(self, case):
        for path in set(self.user.working_directory.iterdir()) - self.session_files - {self.job_directory}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name, text in {**INPUT_FILES, **case.files, "main.ipynb": case.notebook}.items():
            path = self.user.working_directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_notebook(path, text) if path.suffix == ".ipynb" else path.write_text(text)

    def run_notebook(self, case):
        self.kernel.run(RESET)
        self.kernel.run(f"%%synapse\n{RESET}")
        stdout = ""
        for cell in parse_notebook(case.notebook).cells:
            if cell.cell_type != "code":
                continue
            source = cell.source
            if "parameters" in cell.metadata.tags:
                for name, value in case.parameters.items():
                    source = re.sub(rf"(?m)^{name} = .*", f"{name} = {value!r}", source)
            execution = self.kernel.wait_for_reply(self.kernel.send(source, stop_on_error=False))
            stdout += execution.stdout
            # IPython's %run displays a script's uncaught exception and reports success. A job must stop there.
            if execution.error:
                break
        return self.collect_outcome(stdout, bool(execution.error), execution.error)

    def run_job(self, case):
        if case.job_file == USER_PIPELINE:
            pipeline = (self.job_directory / "pipeline.yaml").read_text()
            (self.job_directory / USER_PIPELINE).write_text(re.sub(r"(?m)^tags:\n(  .*\n)+", "", pipeline))
        exported_files = {path.relative_to(self.user.working_directory) for path in self.job_directory.rglob("*")}
        options = [f"-p{name}={value}" for name, value in case.parameters.items()]
        job = self.spark.run_job(self.user, f"job/{case.job_file}", "-c", "local", *options)
        return self.collect_outcome(job.stdout, job.returncode != 0, job.stderr, exported_files)

    def collect_outcome(self, stdout, has_failed, error, exported_files=()):
        def is_data(path):
            is_code = path.suffix in {".py", ".pyc", ".ipynb"}
            return not is_code and path not in exported_files and path.parts[0] != "spark-warehouse"

        results = [line for line in stdout.splitlines() if line.startswith("result")]
        return Outcome(results, read_data(self.user.working_directory, is_data), has_failed, error)
