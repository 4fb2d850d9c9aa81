package metastore

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

func TestDirectoriesThatSparkWroteAreTables(t *testing.T) {
	warehouse := t.TempDir()
	writeFiles(t, warehouse, map[string]string{
		"Sales/_delta_log/0.json": "", "events/day=1/part-0.c000.json.gz": "", "unfinished/_temporary/0/part-0": "",
		"notes/plan.txt": "", "not a name/part-0.parquet": "", "silver.db/t/part-0.snappy.orc": "",
	})
	c := startClient(t, warehouse)
	assertEqual(t, []string{"events", "sales", "unfinished"}, c.listTables())
	assertEqual(t, []string{"default", "silver"}, c.call[[]string]("get_all_databases"))
	for provider, name := range map[string][]any{
		"delta": {"default", "sales"}, "json": {"default", "events"}, "orc": {"silver", "t"},
	} {
		assertEqual(t, provider, c.call[table]("get_table", name...).Parameters[providerParameter])
	}
	names, hasDeltaTable, err := c.server.ListTableNames()
	if len(names) != 4 || !hasDeltaTable || err != nil {
		t.Errorf("ListTableNames returned %q, %v, %v", names, hasDeltaTable, err)
	}
	assertFileCount(t, 0, warehouse, ".*")
}

func TestTableThatIsBeingCreatedIsNotDiscovered(t *testing.T) {
	warehouse := t.TempDir()
	c := startClient(t, warehouse)
	for _, name := range []string{"parquet", "by_name", "replace_where", "by_path"} {
		if _, err := c.tryCall[table]("get_table", "default", name); err == nil {
			t.Fatalf("%s exists", name)
		}
	}
	writeFiles(t, warehouse, map[string]string{
		"parquet/part-0.parquet":          "",
		"by_name/_delta_log/0.json":       `{"commitInfo":{"operation":"CREATE TABLE AS SELECT"}}`,
		"replace_where/_delta_log/0.json": `{"commitInfo":{"operationParameters":{"predicate":""}}}`,
		"by_path/_delta_log/0.json":       `{"commitInfo":{"operation":"WRITE"}}`,
	})
	assertEqual(t, []string{"by_path"}, c.listTables())
	c.call[bool](createTableCall, newTable("parquet"))
	assertEqual(t, []string{"by_path", "parquet"}, c.listTables())
}

// writeOldFiles writes files that are older than registrationTimeout.
func writeOldFiles(t *testing.T, directory string, files map[string]string) {
	writeFiles(t, directory, files)
	modificationTime := time.Now().Add(-2 * registrationTimeout)
	for name := range files {
		if err := os.Chtimes(filepath.Join(directory, name), time.Time{}, modificationTime); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMissingTableIsDiscoveredAfterTheRegistrationTimeout(t *testing.T) {
	warehouse := t.TempDir()
	c := startClient(t, warehouse)
	c.call[bool](createTableCall, newTable("dropped"))
	c.call[bool](dropTableCall, "default", "dropped", true)
	for _, name := range []string{"delta", "parquet", "reported", "uncommitted"} {
		if _, err := c.tryCall[table]("get_table", "default", name); err == nil {
			t.Fatalf("%s exists", name)
		}
	}
	c.server.BeginWrite("reported")
	files := map[string]string{
		"dropped/_SUCCESS": "", "parquet/_SUCCESS": "", "reported/_SUCCESS": "", "uncommitted/part-0.parquet": "",
		"delta/_delta_log/0.json": `{"commitInfo":{"operation":"CREATE TABLE"}}`,
	}
	writeFiles(t, warehouse, files)
	assertEqual(t, nil, c.listTables())
	writeOldFiles(t, warehouse, files)
	assertEqual(t, []string{"delta", "dropped", "parquet"}, c.listTables())
	// A later write does not hide the table again.
	writeFiles(t, warehouse, map[string]string{"parquet/_SUCCESS": "new"})
	c.call[table]("get_table", "default", "parquet")
}

func TestMissingTableIsDiscoveredAfterAReportedWriteByPath(t *testing.T) {
	warehouse := t.TempDir()
	c := startClient(t, warehouse)
	for _, name := range []string{"reported", "unreported", "created_later"} {
		if _, err := c.tryCall[table]("get_table", "default", name); err == nil {
			t.Fatalf("%s exists", name)
		}
	}
	writeFiles(t, warehouse, map[string]string{
		"Reported/_SUCCESS": "", "unreported/_SUCCESS": "", "created_later/_SUCCESS": "",
	})
	c.server.EndPathWrite("Tables/Reported/")
	c.server.EndPathWrite("Files/created_later")
	commitPath := filepath.Join(warehouse, "created_later", successFile)
	if err := os.Chtimes(commitPath, time.Time{}, time.Now().Add(time.Second)); err != nil {
		t.Fatal(err)
	}
	assertEqual(t, []string{"reported"}, c.listTables())
}

func TestFilesOfADroppedExternalTableAreNotDiscovered(t *testing.T) {
	warehouse := t.TempDir()
	writeOldFiles(t, warehouse, map[string]string{"t/_SUCCESS": ""})
	c, external := startClient(t, warehouse), newTable("t")
	external.Type = "EXTERNAL_TABLE"
	c.call[bool](createTableCall, external)
	c.call[bool](dropTableCall, "default", "t", true)
	if _, err := c.tryCall[table]("get_table", "default", "t"); err == nil {
		t.Error("t exists")
	}
	assertEqual(t, nil, c.listTables())
}

func TestDiscoveredParquetTableHasTheSchemaOfItsFooter(t *testing.T) {
	buffer := thrift.NewTMemoryBuffer()
	footer := parquetFooter{[]parquetKeyValue{{"other", "x"}, {parquetSchemaKey, `[{"name":"a","nullable":false}]`}}}
	output := thrift.NewTCompactProtocolConf(buffer, nil)
	if err := writeValue(t.Context(), output, reflect.ValueOf(footer)); err != nil {
		t.Fatal(err)
	}
	file := "PAR1" + string(binary.LittleEndian.AppendUint32(buffer.Bytes(), uint32(buffer.Len()))) + "PAR1"
	warehouse := t.TempDir()
	writeFiles(t, warehouse, map[string]string{"complete/part-0.parquet": file, "truncated/part-0.parquet": file[20:]})
	c := startClient(t, warehouse)
	schemas := map[string]string{"complete": `[{"name":"a","nullable":true}]`, "truncated": emptySchema}
	for name, expected := range schemas {
		assertEqual(t, expected, c.call[table]("get_table", "default", name).Parameters[schemaParameter])
	}
}
