"""notebookutils in Spark cells. tests/driver/test_utilities.py has the cases that need no JVM."""

import base64
import json
import re
import zlib

import nbformat
import pytest

# One pool for each transport, and the shell that allows no threads.
EACH_HOST = ["local", "livy", "livy-plain", "serverless"]
SECRET = "correct/horse+battery-staple-0123456789"


def write_notebook(path, *sources):
    """The first cell has the parameters."""
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata["tags"] = ["parameters"]
    path.parent.mkdir(exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


@pytest.mark.pools(only=["local"])
def test_fs_creates_reads_copies_moves_and_removes(spark, tmp_path):
    spark.run(f"""
        import pytest
        from notebookutils import mssparkutils as imported
        fs, root = imported.fs, {tmp_path.as_uri()!r}
        names = lambda path: [entry.name for entry in fs.ls(root + path)]
        assert fs.put(root + "/in/a b%.txt", "é\\n") and fs.append(root + "/in/a b%.txt", "z")
        assert fs.head(root + "/in/a b%.txt") == "é\\nz" and fs.head(root + "/in/a b%.txt", 2) == "é"
        (entry,) = fs.ls(root + "/in")
        assert (entry.name, entry.size, entry.isDir, entry.isFile) == ("a b%.txt", 4, False, True)
        assert sc.parallelize([entry], 1).map(lambda item: item.size).collect() == [4]
        assert entry.modifyTime > 1e12 and spark.read.text(entry.path).count() == 2
        pytest.raises(Exception, fs.put, entry.path, "other").match("already exists")
        pytest.raises(IsADirectoryError, fs.cp, root + "/in", root + "/copy")
        pytest.raises(ValueError, fs.cp, entry.path, root + "/in").match("overlap")
        pytest.raises(ValueError, fs.mv, root + "/in", root + "/in/deeper", True, True).match("overlap")
        assert fs.cp(root + "/in", root + "/copy", True) and names("/copy") == ["a b%.txt"]
        pytest.raises(FileExistsError, fs.mv, entry.path, root + "/copy")
        pytest.raises(FileNotFoundError, fs.mv, entry.path, root + "/new/b.txt")
        assert fs.mv(entry.path, root + "/new/b.txt", create_path=True) and names("/in") == []
        assert fs.head(root + "/new/b.txt") == "é\\nz"
        pytest.raises(Exception, fs.rm, root + "/copy").match("not empty")
        assert fs.rm(root + "/copy", True) and not fs.rm(root + "/copy", True) and not fs.exists(root + "/copy")
        assert fs.mkdirs(root + "/x/y") and names("") == ["in", "new", "x"]
        pytest.raises(Exception, fs.ls, root + "/absent").match("FileNotFoundException")

        spark.createDataFrame([("old",)]).coalesce(1).write.text(root + "/written")
        part = fs.ls(root + "/written")[-1].path
        fs.append(part, "new")
        assert [row.value for row in spark.read.text(part).collect()] == ["old", "new"]
    """)
    (tmp_path / "new" / "b.txt").chmod(0o600)
    (tmp_path / "link").symlink_to("new/b.txt")
    spark.run("""
        from unittest import mock
        assert fs.put(root + "/link", "replaced", True)
        with mock.patch("synapse_helper.jvm.hadoop_files._write_in_parts", side_effect=OSError):
            pytest.raises(OSError, fs.put, root + "/link", "other", True)
        assert fs.head(root + "/new/b.txt") == "replaced"
    """)
    assert (tmp_path / "new" / "b.txt").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["b.txt"]


@pytest.mark.pools(only=["local"])
def test_dbutils_follows_databricks(spark, tmp_path):
    spark.run(f"""
        import os, pytest
        fs, root = dbutils.fs, {tmp_path.as_uri()!r}
        names = lambda path: [entry.name for entry in fs.ls(root + path)]
        assert fs.put(root + "/in/sub/a.txt", "a") and fs.put(root + "/out/sub/b.txt", "b")
        (entry,) = fs.ls(root + "/in")
        assert (entry.name, entry.isDir(), entry.path.endswith("/in/sub/")) == ("sub/", True, True)
        assert spark.createDataFrame([entry]).columns == ["path", "name", "size", "modificationTime"]
        pytest.raises(IsADirectoryError, fs.mv, root + "/in", root + "/out")
        pytest.raises(ValueError, fs.mv, root + "/in", root + "/in/deeper", True).match("overlap")
        os.symlink("in", link := {str(tmp_path / "link")!r})
        for move in (fs.mv, notebookutils.fs.mv):
            pytest.raises(ValueError, move, root + "/in", root + "/link/deeper", True).match("overlap")
        os.remove(link)
        assert fs.mv(root + "/in", root + "/out", True)
        assert names("") == ["out/"] and names("/out/sub") == ["a.txt", "b.txt"]

        pytest.raises(LookupError, dbutils.secrets.get, "scope", "absent").match("SYNAPSE_SECRET_ABSENT")
        os.environ["SYNAPSE_SECRET_OF_DBUTILS"] = "value-of-a-scope-0123456789"
    """)
    assert spark.run('print(dbutils.secrets.get(scope="scope", key="of-dbutils"))').stdout == "********\n"


@pytest.mark.pools(only=["local"])
def test_fs_does_not_remove_the_project(spark):
    (spark.user.working_directory / "kept.txt").touch()
    assert "kept.txt" in spark.run('[entry.name for entry in mssparkutils.fs.ls(".")]').result
    listing = spark.run('[entry.name for entry in mssparkutils.fs.ls("/lakehouse/default")]')
    assert listing.result == "['Files', 'Tables']"
    for path in (".", "..", "/lakehouse/default"):
        assert "is not removed" in spark.run_expecting_error(f"mssparkutils.fs.rm({path!r}, True)").error
    assert (spark.user.working_directory / "kept.txt").exists()


@pytest.mark.pools(only=EACH_HOST)
def test_notebook_run_passes_arguments_and_returns_the_exit_value(spark):
    directory = spark.user.working_directory
    write_notebook(
        directory / "steps" / "child.ipynb",
        'day = "default"',
        "%%sql\ncreate or replace temp view called as select 1 as one",
        'inner = mssparkutils.notebook.run("grandchild")\nprint("in", notebookutils.runtime.context["isReferenceRun"])',
        'notebookutils.notebook.exit(f"{day} {inner}")',
        "raise AssertionError",
    )
    write_notebook(
        directory / "steps" / "grandchild.ipynb", "", 'mssparkutils.notebook.exit(spark.table("called").count())'
    )
    cell = spark.run("""
        day = "parent"
        print(notebookutils.notebook.run("steps/child", 90, {"day": "Monday"}), day, "inner" in globals())
    """)
    assert cell.stdout == "in True\nMonday 1 parent False\n"
    assert "no notebook of that name" in spark.run_expecting_error('mssparkutils.notebook.run("absent")').error


@pytest.mark.pools(only=["local", "livy"])
def test_timeout_cancels_the_spark_jobs_of_the_called_notebook(spark):
    source = "import time\nsc.parallelize([1], 1).foreach(lambda _: time.sleep(600))"
    write_notebook(spark.user.working_directory / "slow.ipynb", "", source)
    error = spark.run_expecting_error('mssparkutils.notebook.run("slow", 2)').error
    assert "TimeoutError: <slow.ipynb cell 2> was stopped after 2 s" in error
    spark.run("""
        import time
        deadline = time.monotonic() + 30
        while sc.statusTracker().getActiveJobsIds():
            assert time.monotonic() < deadline
            time.sleep(0.1)
    """)


@pytest.mark.pools(only=["local"])
def test_exit_ends_the_cell_and_fails_it_only_to_skip_later_cells(spark):
    cell = spark.run('mssparkutils.notebook.exit("ok")\nprint("after")')
    assert cell.stdout == "Exit value: ok\n"
    guard = spark.run_expecting_error('if True:\n    mssparkutils.notebook.exit("no data")')
    assert (guard.stdout, guard.reply["ename"], guard.reply["evalue"]) == ("Exit value: no data\n", "SystemExit", "0")


@pytest.mark.pools(only=EACH_HOST)
def test_secret_is_masked_in_every_output(spark):
    spark.notebook.run(f"import os; os.environ['SYNAPSE_SECRET_DB_LOGIN'] = {SECRET!r}")
    cell = spark.run(
        """
        login = mssparkutils.credentials.getSecret("vault", "db-login")
        frame = spark.createDataFrame([(login,)], "login string")
        print(len(login), login)
        frame.show()
        display(frame)
        {"login": login}
        """,
        "-o login",
    )
    assert cell.stdout.startswith(f"{len(SECRET)} ********\n") and cell.result == "{'login': '********'}"
    assert "********" in cell.displays[-1]["text/plain"]
    assert "ValueError: ********" in spark.run_expecting_error("raise ValueError(login)").error
    table = spark.run("select :login as login", "sql -o logins").displays[-1]
    assert "********" in table["text/plain"] and SECRET[:8] not in json.dumps(table)
    assert SECRET[:8] not in json.dumps([message["content"] for message in cell.messages])
    assert spark.notebook.run("login == os.environ['SYNAPSE_SECRET_DB_LOGIN']").result == "True"
    if spark.pool.startswith("livy"):
        messages = decode_retained_statements(spark.server)
        assert any(b"ValueError" in message for message in messages)
        assert any(b"encrypted_chunk" in message for message in messages)
        first_index = next(index for index, message in enumerate(messages) if b"get_secret" in message)
        assert not any(b'"type":"chunk"' in message and b"SYNV" in message for message in messages[first_index:])
        assert not any(SECRET[:8].encode() in message for message in messages)


def decode_retained_statements(server):
    """Returns the requests and replies that anyone can read from the server."""
    (session,) = server.list_sessions()
    statements = server.send_request("GET", f"{server.url}/sessions/{session['id']}/statements").json()["statements"]
    # A statement that is still running, or was cancelled, has no output.
    texts = [item["code"] + (item["output"]["data"]["text/plain"] if item["output"] else "") for item in statements]
    encoded = re.findall(r'(?:\.serve\("|synapse-reply:)([\w+/=]+)', "\n".join(texts))
    return [zlib.decompress(base64.b64decode(message)) for message in encoded]


@pytest.mark.pools(only=["livy"])
def test_secret_and_token_come_from_azure_with_the_users_credentials(spark):
    cell = spark.run("""
        import base64, json
        credentials = notebookutils.credentials
        assert credentials.getSecret("https://example.vault.azure.net/", "db-password") == "stored-in-the-vault"
        token = credentials.getToken("storage")
        print(token, json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["aud"])
    """)
    assert cell.stdout == "******** https://storage.azure.com\n"
    error = spark.run_expecting_error('credentials.getSecret("example", "restricted")').error
    assert "SYNAPSE_SECRET_RESTRICTED is not set" in error and "Key Vault Secrets User" in error


@pytest.mark.pools(only=EACH_HOST)
def test_context_describes_the_session(spark):
    cell = spark.run("""
        context = notebookutils.runtime.context
        print(mssparkutils.env.getPoolName(), context["isForPipeline"], context["activityId"] == sc.applicationId)
    """)
    assert cell.stdout == f"{spark.server.pool if spark.server else 'local'} False True\n"


@pytest.mark.pools(only=["livy"])
def test_fs_copies_and_moves_between_file_systems(spark, tmp_path):
    root = "wasbs://default@workspacestore.blob.core.windows.net/utilities"
    spark.server.put(f"{root}/in/a.txt", b"first")
    spark.run(f"""
        fs, root, local = mssparkutils.fs, {root!r}, {tmp_path.as_uri()!r}
        assert [(entry.name, entry.isDir) for entry in fs.ls(root)] == [("in", True)]
        assert fs.cp(root + "/in", local, recurse=True) and fs.append(local + "/in/a.txt", " second")
        assert fs.mv(local + "/in/a.txt", root + "/in", overwrite=True) and fs.mv(root + "/in", root + "/out")
        assert fs.append(root + "/out/a.txt", " third") and fs.head(root + "/out/a.txt", 5) == "first"
    """)
    assert spark.server.get(f"{root}/out/a.txt") == b"first second third"
    assert list((tmp_path / "in").iterdir()) == []
