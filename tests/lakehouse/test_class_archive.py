"""The class archive of local Spark, built by a real JVM."""

import urllib.request

import psutil
import pytest
from harness.runtimes import IS_OLDEST, POOL_RUNTIME
from harness.waiting import wait_until

DELTA_QUERY = """%%synapse
spark.range(3).write.format("delta").mode("overwrite").save("numbers")
print(spark.read.format("delta").load("numbers").count())
"""


def list_mapped_archives(notebook):
    jvms = [child for child in psutil.Process(notebook.pid).children(recursive=True) if child.name() == "java"]
    return [region.path for jvm in jvms for region in jvm.memory_maps() if region.path.endswith(".classes")]


def list_builders(user):
    processes = psutil.process_iter(["cmdline", "environ"])
    return [
        process
        for process in processes
        if "build-class-archive" in (process.info["cmdline"] or [])
        and (process.info["environ"] or {}).get("HOME") == str(user.home)
    ]


@pytest.mark.extended
@pytest.mark.timeout(1800)
def test_a_job_builds_the_archive_and_a_session_maps_it_unless_it_is_damaged(user):
    user.env["SYNAPSE_KERNEL_JARS"] = str(POOL_RUNTIME.connectors / "delta")
    del user.env["JAVA_TOOL_OPTIONS"]
    conf_directory = user.home / "conf"
    conf_directory.mkdir()
    (conf_directory / "core-site.xml").write_text(
        "<configuration><property><name>probe</name><value>found</value></property></configuration>"
    )
    user.env["SPARK_CONF_DIR"] = str(conf_directory)
    (user.working_directory / "main.py").touch()
    (user.working_directory / "job.yaml").write_text("code: .\nentry: {file: main.py}\n")
    user.run("job", "run", "job.yaml")
    wait_until(lambda: not list_builders(user), timeout=1200)
    archives = list(user.home.glob(".cache/synapse-kernel/class-archives/*/*"))
    assert len(archives) == (0 if IS_OLDEST else 1)  # Java 11 cannot write one.

    with user.notebook() as notebook:
        notebook.run("%synapse start -c local")
        assert list_mapped_archives(notebook) == list(map(str, archives))
        assert notebook.run(DELTA_QUERY).stdout == "3\n"
        assert notebook.run("%%synapse\nsc._jsc.hadoopConfiguration().get('probe')").result == "'found'"
        with urllib.request.urlopen(notebook.run("%%synapse\nprint(sc.uiWebUrl)").stdout.strip()) as response:
            assert b"Spark Jobs" in response.read()
        notebook.run("%synapse stop")

        for archive in archives:
            archive.chmod(0o600)
            with archive.open("r+b") as file:
                file.seek(1 << 20)
                file.write(b"damage" * 100_000)
        assert "archive" not in notebook.run("%synapse start -c local").stderr
        assert list_mapped_archives(notebook) == []
        assert list_builders(user) == []  # The first queries have the machine to themselves.
        notebook.run("%synapse stop")
        builders = list_builders(user)
        for builder in builders:
            builder.terminate()
        assert len(builders) == len(archives)
    wait_until(lambda: not list_builders(user))
