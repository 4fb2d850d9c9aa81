"""The file system through which local Spark writes."""

import json

FILE_SYSTEM_PROBE = """
import json, pathlib
hadoop, directory = spark._jvm.org.apache.hadoop.fs, pathlib.Path({!r})
files = hadoop.Path("file:///").getFileSystem(sc._jsc.hadoopConfiguration())
locate = lambda name: hadoop.Path(str(directory / name))
directory.chmod(0o2770)
spark.range(2).selectExpr("id", "1 as k").write.partitionBy("k").parquet(str(directory / "rows"))
for name in ("first", "second"):
    (directory / name).write_text(name)
files.setPermission(locate("first"), hadoop.permission.FsPermission("640"))
paths = [directory / "first", directory / "rows/k=1", next(directory.glob("rows/k=1/part-*"))]
print(json.dumps({{
    "class": files.getClass().getSimpleName(),
    "modes": [oct(path.stat().st_mode & 0o7777) for path in paths],
    "renamed": [files.rename(locate("first"), locate(name)) for name in ("second", "third")],
    "second": (directory / "second").read_text(),
}}))
"""


def probe_file_system(notebook, directory):
    directory.mkdir()
    return json.loads(notebook.run(FILE_SYSTEM_PROBE.format(str(directory))).stdout)


def test_file_system_sets_the_same_modes_as_the_default_one_and_replaces_no_file(user, tmp_path):
    with user.notebook("synapse-spark") as notebook:
        actual = probe_file_system(notebook, tmp_path / "nio")
        notebook.run("""
for key, value in [("impl", "org.apache.hadoop.hive.ql.io.ProxyLocalFileSystem"), ("impl.disable.cache", "true")]:
    sc._jsc.hadoopConfiguration().set(f"fs.file.{key}", value)
""")
        expected = probe_file_system(notebook, tmp_path / "default")
        notebook.run('path = "Files/a"')
        mounted = probe_file_system(notebook, tmp_path / "mounted")
    classes = [result.pop("class") for result in (actual, expected, mounted)]
    assert classes == ["NioFileSystem", "ProxyLocalFileSystem", "LakehouseFileSystem"]
    assert actual == expected == mounted
    assert (actual["modes"][0], actual["renamed"]) == ("0o640", [False, True])
