"""Runs the subprocess host with the JVM calls replaced. Cells control the replacement through `fake`."""

import functools
import subprocess
import sys
from types import SimpleNamespace

from synapse_helper.driver import server, warm_up
from synapse_helper.hosts import subprocess_host
from synapse_helper.jvm import application, cell_jobs, dataframes

settings, thread_error = sys.argv[1:]
fake = SimpleNamespace(jvm_terminated=False, scala_running=False, statements=[], cancel_count=0, progress=None)
fake.jvm = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)


class FakeJobs:
    def __init__(self, *_):
        pass

    def cancel_jobs(self):
        fake.cancel_count += 1

    def get_progress(self):
        return fake.progress and fake.progress()


def run_sql(text):
    fake.statements.append(text)
    if "fail" in text:
        raise ValueError("the statement failed")


vars(application).update(
    start_session=lambda: {"fake": fake},
    require_session=lambda _: SimpleNamespace(sql=run_sql),
    describe_session=lambda _: {"spark_version": "fake"},
    get_jvm_process=lambda: fake.jvm,
    is_jvm_terminated=lambda: fake.jvm_terminated,
    is_scala_running=lambda: fake.scala_running,
)
vars(cell_jobs).update(track_jobs=lambda _: None, CellJobs=FakeJobs)
dataframes.can_write_local_files = lambda _: False
warm_up.start_warm_up = lambda *_: None
subprocess_host.Driver = functools.partial(server.Driver, thread_error=thread_error)
subprocess_host.main(settings)
