package metastore

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startDrop creates the table t with the file old, and drops it. report makes the driver's reports before the drop.
func startDrop(t *testing.T, warehouse string, report func(*Server)) *client {
	c := startClient(t, warehouse)
	c.call[bool](createTableCall, newTable("t", "day"))
	added := partition{Values: []string{"1"}, Database: "default", Table: "t"}
	c.call[partition]("add_partition_with_environment_context", added)
	writeFiles(t, warehouse, map[string]string{"t/day=1/old": ""})
	report(c.server)
	c.call[bool](dropTableCall, "default", "t", true)
	return c
}

func reportNothing(*Server) {}

// startOverwrite makes the calls with which Spark begins to overwrite the table t.
func startOverwrite(t *testing.T, warehouse string) *client {
	return startDrop(t, warehouse, func(server *Server) { server.BeginWrite("default.`T`") })
}

// releaseLocks does what the operating system does for a killed process.
func (c *client) releaseLocks() {
	for _, pending := range c.server.catalog.drops {
		_ = pending.lock.Close()
	}
}

// backdateTrash makes the trash older than trashRetention.
func backdateTrash(t *testing.T, warehouse string) {
	paths, _ := filepath.Glob(filepath.Join(warehouse, trashDirectory, "*"))
	for _, path := range paths {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-trashRetention-time.Minute)); err != nil {
			t.Fatal(err)
		}
	}
}

// expireTrash makes a server close after the retention period.
func expireTrash(t *testing.T, warehouse string) {
	backdateTrash(t, warehouse)
	startServer(t, warehouse).Close()
}

func TestFinishedOverwriteDeletesThePreviousData(t *testing.T) {
	warehouse := t.TempDir()
	c := startOverwrite(t, warehouse)
	writeFiles(t, warehouse, map[string]string{"t/part-0.parquet": ""})
	assertEqual(t, nil, c.listTables())
	c.call[bool](createTableCall, newTable("t"))
	assertFileCount(t, 0, warehouse, trashDirectory, "*")
}

func TestKilledOverwriteIsUndone(t *testing.T) {
	warehouse := t.TempDir()
	killed, other := startOverwrite(t, warehouse), startClient(t, warehouse)
	writeFiles(t, warehouse, map[string]string{"t/_temporary/0/part-0": ""})
	other.listTables()
	assertFileCount(t, 1, warehouse, "t", stagingDirectory)

	killed.releaseLocks()
	assertEqual(t, []string{"day=1"}, other.call[[]string]("get_partition_names", "default", "t"))
	assertFileCount(t, 1, warehouse, "t", "day=1", "old")
	assertFileCount(t, 0, warehouse, "t", stagingDirectory)
	assertFileCount(t, 0, warehouse, trashDirectory, "*")
}

func TestDroppedTableStaysDroppedAndItsDataExpires(t *testing.T) {
	warehouse := t.TempDir()
	c := startDrop(t, warehouse, reportNothing)
	c.server.Close()
	// A later write of the same name, which is still running.
	writeFiles(t, warehouse, map[string]string{"t/_temporary/0/part-0": ""})
	startServer(t, warehouse).Close()
	assertFileCount(t, 1, warehouse, "t", stagingDirectory)
	assertFileCount(t, 1, warehouse, trashDirectory, "*", "day=1", "old")
	expireTrash(t, warehouse)
	assertFileCount(t, 0, warehouse, trashDirectory, "*")
}

func TestExistingDirectoriesAreNeverDeleted(t *testing.T) {
	warehouse := t.TempDir()
	writeFiles(t, warehouse, map[string]string{
		"replaced/part-0.parquet": "", "dropped/part-0.parquet": "", "silver.db/notes/plan.txt": "",
	})
	c := startClient(t, warehouse)
	c.call[bool](dropTableCall, "default", "replaced", true)
	c.call[bool](createTableCall, newTable("replaced"))
	c.call[bool](alterTableCall, "default", "dropped", newTable("renamed"))
	c.call[bool](dropTableCall, "default", "renamed", true)
	c.call[bool]("drop_database", "silver", true, true)
	c.server.Close()
	expireTrash(t, warehouse)
	assertFileCount(t, 2, warehouse, trashDirectory, "*", "part-0.parquet")
	assertFileCount(t, 1, warehouse, trashDirectory, "*", "notes", "plan.txt")
}

func TestDropDeletesAtOnceOnlyWithPurge(t *testing.T) {
	warehouse, outside := t.TempDir(), t.TempDir()
	writeFiles(t, outside, map[string]string{"data": ""})
	c := startClient(t, warehouse)
	external := newTable("external")
	external.Type, external.Storage.Location = "EXTERNAL_TABLE", formatLocation(outside)
	for _, created := range []table{newTable("managed"), external} {
		c.call[bool](createTableCall, created)
		c.call[bool](dropTableCall, "default", created.Name, true, callOptions{map[string]string{"ifPurge": "TRUE"}})
	}
	assertFileCount(t, 0, warehouse, "[^.]*")
	assertFileCount(t, 0, warehouse, trashDirectory)
	assertFileCount(t, 1, outside, "data")
}

func TestOverwriteIsUndoneUntilItsCommitIsComplete(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"before the write":  nil,
		"during the commit": {"t/_temporary/0/part-1.parquet": "", "t/part-0.parquet": ""},
	} {
		t.Run(name, func(t *testing.T) {
			warehouse := t.TempDir()
			killed := startOverwrite(t, warehouse)
			writeFiles(t, warehouse, files)
			killed.releaseLocks()
			assertEqual(t, []string{"t"}, startClient(t, warehouse).listTables())
			assertFileCount(t, 1, warehouse, "t", "*")
			assertFileCount(t, 1, warehouse, "t", "day=1", "old")
		})
	}
}

func TestDropStatementIsNeverUndone(t *testing.T) {
	warehouse := t.TempDir()
	c := startDrop(t, warehouse, func(server *Server) {
		server.ExpectWriteReports()
		server.BeginWrite("t")
		server.EndWrite("t", false)
		server.BeginWrite("other")
	})
	c.call[database]("get_database", "default")
	// The table's next write fails.
	c.server.BeginWrite("t")
	writeFiles(t, warehouse, map[string]string{"t/_temporary/0/part-0": ""})
	c.server.EndWrite("t", true)
	c.server.Close()
	assertFileCount(t, 0, warehouse, "t", "day=1")
	assertFileCount(t, 1, warehouse, trashDirectory, "*", "day=1", "old")
}

func TestDroppedDataRemainsUntilLaterDataOfTheTableIsDropped(t *testing.T) {
	for fileName, expectedCount := range map[string]int{"t/_temporary/0/part-0": 1, "t/part-0.parquet": 0} {
		warehouse := t.TempDir()
		c := startDrop(t, warehouse, (*Server).ExpectWriteReports)
		c.call[bool](createTableCall, newTable("t"))
		writeFiles(t, warehouse, map[string]string{fileName: ""})
		assertFileCount(t, 1, warehouse, trashDirectory, "*", "day=1", "old")
		c.call[bool](dropTableCall, "default", "t", true)
		c.server.Close()
		assertFileCount(t, 0, warehouse, "t")
		assertFileCount(t, expectedCount, warehouse, trashDirectory, "*", "day=1", "old")
	}
}

func TestFailedOverwriteIsUndoneAtOnceAndAnInterruptedOneAtTheEnd(t *testing.T) {
	for hasFailed, expected := range map[bool][]string{true: {"t"}, false: nil} {
		warehouse := t.TempDir()
		c := startOverwrite(t, warehouse)
		c.server.EndWrite("default.t", hasFailed)
		assertEqual(t, expected, c.listTables())
		c.server.ConfirmDrops()
		c.server.Close()
		assertFileCount(t, 1, warehouse, "t", "day=1", "old")
		assertFileCount(t, 0, warehouse, trashDirectory, "*")
	}
}

func TestDropIsAnOverwriteOnlyIfTheWriteMayReferToItsDatabase(t *testing.T) {
	for identifier, expected := range map[string][]string{
		"t": {"t"}, "spark_catalog.`Default`.t": {"t"}, "shop.t": nil, "spark_catalog.shop.t": nil,
	} {
		t.Run(identifier, func(t *testing.T) {
			c := startDrop(t, t.TempDir(), func(server *Server) {
				server.ExpectWriteReports()
				server.BeginWrite(identifier)
			})
			c.server.EndWrite(identifier, true)
			assertEqual(t, expected, c.listTables())
		})
	}
}

func TestFailedWriteDoesNotUndoARunningOverwrite(t *testing.T) {
	c := startOverwrite(t, t.TempDir())
	for _, identifier := range []string{"shop.t", "t"} {
		c.server.BeginWrite(identifier)
		c.server.EndWrite(identifier, true)
		assertEqual(t, nil, c.listTables())
	}
}

func TestUnreportedOverwriteIsUndoneOnceItWrites(t *testing.T) {
	warehouse := t.TempDir()
	c := startDrop(t, warehouse, reportNothing)
	writeFiles(t, warehouse, map[string]string{"t/_temporary/0/part-0": ""})
	c.server.Close()
	assertFileCount(t, 1, warehouse, "t", "day=1", "old")
}

func TestOverwriteOfARemoteManagedTableIsRejected(t *testing.T) {
	c := startClient(t, t.TempDir())
	c.call[bool]("create_database", database{Name: "shop", Location: "s3a://bucket/shop"})
	c.call[bool](createTableCall, table{Name: "t", Database: "shop", Type: managedTable})
	c.server.BeginWrite("shop.t")
	if _, err := c.tryCall[bool](dropTableCall, "shop", "t", true); !strings.Contains(fmt.Sprint(err), "insertInto") {
		t.Errorf("the error is %v", err)
	}
	c.call[table]("get_table", "shop", "t")
}

func TestDropDoesNotUndoTheWriteOfAnotherProcess(t *testing.T) {
	warehouse := t.TempDir()
	c := startDrop(t, warehouse, reportNothing)
	c.server.ConfirmDrops()
	writeFiles(t, warehouse, map[string]string{"t/_temporary/0/part-0": ""})
	c.server.Close()
	assertFileCount(t, 1, warehouse, "t", stagingDirectory)
	assertFileCount(t, 0, warehouse, "t", "day=1")
}

func TestOverwriteIsNotUndoneAfterAnotherProcessReplacesTheTable(t *testing.T) {
	warehouse := t.TempDir()
	killed, other := startOverwrite(t, warehouse), startClient(t, warehouse)
	other.call[bool](createTableCall, newTable("t"))
	other.call[bool](dropTableCall, "default", "t", true)
	killed.releaseLocks()
	assertEqual(t, nil, other.listTables())
}

func TestDropThatIsKilledAfterItsMoveIsUndone(t *testing.T) {
	warehouse := t.TempDir()
	killed := startDrop(t, warehouse, (*Server).ExpectWriteReports)
	// The deletion of the table's record was not committed.
	err := killed.server.catalog.runTransaction(readWrite, func(t *transaction) error {
		return t.putRecord(formatTableKey("default", "t"), newTable("t", "day"))
	})
	assertEqual(t, nil, err)
	killed.releaseLocks()
	expireTrash(t, warehouse)
	assertFileCount(t, 1, warehouse, "t", "day=1", "old")
}

func TestDatabaseOnAnotherFileSystemHasItsOwnTrash(t *testing.T) {
	warehouse, outside := t.TempDir(), t.TempDir()
	renamePath = func(source, target string) error {
		if strings.HasPrefix(source, outside) != strings.HasPrefix(target, outside) {
			return &os.LinkError{Op: "rename", Old: source, New: target, Err: syscall.EXDEV}
		}
		return os.Rename(source, target)
	}
	t.Cleanup(func() { renamePath = os.Rename })
	killed, created := startClient(t, warehouse), table{Name: "t", Database: "shop", Type: managedTable}
	killed.call[bool]("create_database", database{Name: "shop", Location: formatLocation(outside)})
	killed.call[bool](createTableCall, created)
	writeFiles(t, outside, map[string]string{"t/old": ""})
	killed.server.BeginWrite("shop.t")
	killed.call[bool](dropTableCall, "shop", "t", true)
	assertFileCount(t, 0, outside, "t")
	writeFiles(t, outside, map[string]string{"t/_temporary/0/part-0": ""})
	killed.releaseLocks()

	c := startClient(t, warehouse)
	c.call[table]("get_table", "shop", "t")
	assertFileCount(t, 1, outside, "*", "*")
	assertFileCount(t, 1, outside, "t", "old")
	c.call[bool](dropTableCall, "shop", "t", true)
	c.server.Close()
	assertFileCount(t, 1, outside, trashDirectory, "*", "old")
	expireTrash(t, warehouse)
	assertFileCount(t, 0, outside, "*")
	assertFileCount(t, 0, warehouse, trashDirectory, "*")
}

func TestDropAfterSetLocationDeletesNoExistingFile(t *testing.T) {
	project := t.TempDir()
	warehouse := filepath.Join(project, "warehouse")
	writeFiles(t, project, map[string]string{"raw/orders.csv": "", "warehouse/shop.db/other/part-0.parquet": ""})
	c := startClient(t, warehouse)
	dropAt := func(directory, ifPurge string) {
		relocated := newTable("t")
		c.call[bool](createTableCall, relocated)
		relocated.Storage.Location = formatLocation(directory)
		c.call[bool](alterTableCall, "default", "t", relocated)
		c.call[bool](dropTableCall, "default", "t", true, callOptions{map[string]string{"ifPurge": ifPurge}})
	}
	for _, directory := range []string{project, warehouse, filepath.Join(warehouse, "shop.db")} {
		dropAt(directory, "FALSE")
		dropAt(directory, "TRUE")
		assertFileCount(t, 1, warehouse, "shop.db", "other", "part-0.parquet")
	}
	dropAt(filepath.Join(project, "raw"), "FALSE")
	c.server.Close()
	expireTrash(t, warehouse)
	assertFileCount(t, 1, warehouse, trashDirectory, "*", "orders.csv")
}

func TestDropPartitionAfterSetLocationDeletesNoExistingFile(t *testing.T) {
	project := t.TempDir()
	warehouse := filepath.Join(project, "warehouse")
	writeFiles(t, project, map[string]string{"day=1/orders.csv": "", "warehouse/other/part-0.parquet": ""})
	c, relocated := startClient(t, warehouse), newTable("t", "day")
	c.call[bool](createTableCall, relocated)
	relocated.Storage.Location = formatLocation(project)
	c.call[bool](alterTableCall, "default", "t", relocated)
	for day, location := range map[string]string{"1": "", "2": formatLocation(warehouse)} {
		added := partition{Values: []string{day}, Database: "default", Table: "t", Storage: storage{Location: location}}
		c.call[partition]("add_partition_with_environment_context", added)
		c.call[bool]("drop_partition_with_environment_context", "default", "t", added.Values, true)
	}
	c.server.Close()
	expireTrash(t, warehouse)
	assertFileCount(t, 0, project, "day=1")
	assertFileCount(t, 1, warehouse, trashDirectory, "default.t.day=1-*", "orders.csv")
	assertFileCount(t, 1, warehouse, "other", "part-0.parquet")
}

func TestRenamePartitionMovesNoDirectoryThatItsTableDoesNotOwn(t *testing.T) {
	project, outside := t.TempDir(), t.TempDir()
	warehouse := filepath.Join(project, "warehouse")
	writeFiles(t, outside, map[string]string{"orders.csv": ""})
	c, relocated := startClient(t, warehouse), newTable("t", "day")
	c.call[bool](createTableCall, relocated)
	renameAndDrop := func(directory string) {
		added := partition{Values: []string{"1"}, Database: "default", Table: "t"}
		added.Storage.Location = formatLocation(directory)
		c.call[partition]("add_partition_with_environment_context", added)
		c.call[bool]("rename_partition", "default", "t", added.Values, partition{Values: []string{"2"}})
		renamed := c.call[partition]("get_partition_with_auth", "default", "t", []string{"2"})
		assertEqual(t, added.Storage.Location, renamed.Storage.Location)
		c.call[bool]("drop_partition_with_environment_context", "default", "t", renamed.Values, true)
	}
	renameAndDrop(outside)
	assertFileCount(t, 1, outside, "orders.csv")

	relocated.Storage.Location = formatLocation(project)
	c.call[bool](alterTableCall, "default", "t", relocated)
	renameAndDrop(warehouse)
	assertFileCount(t, 1, warehouse, catalogFileName)
}

func TestRecoveringADropDoesNotRecreateItsLockFile(t *testing.T) {
	warehouse := t.TempDir()
	c := startDrop(t, warehouse, (*Server).ExpectWriteReports)
	// Another process removes the lock file after this one has listed the drop records.
	for _, pending := range c.server.catalog.drops {
		assertEqual(t, nil, removeLock(pending.lock))
	}
	c.server.Close()
	expireTrash(t, warehouse)
	assertFileCount(t, 1, warehouse, trashDirectory, "*", "day=1", "old")
}

func TestDataDoesNotExpireBeforeItsDropIsRecovered(t *testing.T) {
	warehouse := t.TempDir()
	c := startOverwrite(t, warehouse)
	backdateTrash(t, warehouse)
	// The lock is released after another process's closeTrash has called recoverDrops.
	c.releaseLocks()
	assertEqual(t, nil, newCatalog(warehouse, nil).deleteExpiredData())
	c.server.Close()
	assertFileCount(t, 1, warehouse, "t", "day=1", "old")
}

func TestRetainedDataLosesItsLockFileBeforeItsDropRecord(t *testing.T) {
	warehouse := t.TempDir()
	writeFiles(t, warehouse, map[string]string{"t/part-0.parquet": ""})
	c := startClient(t, warehouse)
	c.call[bool](dropTableCall, "default", "t", true)
	assertFileCount(t, 1, warehouse, trashDirectory, "*"+lockSuffix)
	err := c.server.catalog.runTransaction(readWrite, func(current *transaction) error {
		defer assertFileCount(t, 0, warehouse, trashDirectory, "*"+lockSuffix)
		return current.finishDrop(formatTableKey("default", "t"))
	})
	assertEqual(t, nil, err)
}
