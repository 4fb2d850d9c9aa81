package sessionstore

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func readJSON(t *testing.T, path string) (value any) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(text, &value)); err != nil {
		t.Fatal(err)
	}
	return value
}

// The files in testdata were written by the first release, for sessions on the fake services. The signing key and
// pairing secret in the serverless record are those of a fake's session, and grant access to nothing.
func TestGetReadsEveryFieldOfAReleasedRecord(t *testing.T) {
	t.Parallel()
	released, rewritten := Store{"testdata"}, Store{t.TempDir()}
	for _, name := range []string{"etl", "adhoc"} {
		record, err := released.Get(name)
		if err := errors.Join(err, rewritten.Save(record)); err != nil {
			t.Fatal(err)
		}
		expected := readJSON(t, released.getPath(record.RemoteName))
		if diff := cmp.Diff(expected, readJSON(t, rewritten.getPath(record.RemoteName))); diff != "" {
			t.Errorf("record %s changed in a round trip:\n%s", name, diff)
		}
		if !record.Keep || record.IdleTimeout != 45*time.Minute || record.Settings.Conf["spark.a"] != "1" ||
			record.Settings.Resources.DriverMemory != "1g" || record.ProtocolVersion != 0 {
			t.Errorf("record %s is %+v", name, record)
		}
	}
}

func TestAllReturnsTheReadableRecordsAndNamesTheOthers(t *testing.T) {
	t.Parallel()
	store := Store{t.TempDir()}
	err := errors.Join(store.Save(Record{Name: "valid", RemoteName: "valid-1"}),
		os.WriteFile(filepath.Join(store.Directory, "truncated.json"), []byte("{"), 0o600),
		os.WriteFile(filepath.Join(store.Directory, "newer.json"), []byte(`{"version": 99}`), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	records, err := store.All()
	if len(records) != 1 || err == nil ||
		!strings.Contains(err.Error(), "truncated.json") || !strings.Contains(err.Error(), "upgrade") {
		t.Fatalf("All() = %v, %v", records, err)
	}
}

func TestGetPrefersTheNewestRecordUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	store := Store{filepath.Join(t.TempDir(), "missing")}
	if _, err := store.Get("etl"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("Get() on an empty store = %v", err)
	}
	err := errors.Join(
		store.Save(Record{Name: "etl", RemoteName: "a-new", Started: time.Unix(2, 0)}),
		store.Save(Record{Name: "etl", RemoteName: "b-old", Started: time.Unix(1, 0)}))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := store.Get("etll"); err == nil || !strings.Contains(err.Error(), `did you mean "etl"`) {
		t.Errorf("Get() of a misspelt name = %v", err)
	}
	for _, expected := range []string{"a-new", "b-old"} {
		if record, err := store.Get("etl"); record.RemoteName != expected {
			t.Fatalf("Get() = %+v, %v; expected %s", record, err, expected)
		}
		if err := errors.Join(store.Remove(expected), store.Remove(expected)); err != nil {
			t.Fatal(err)
		}
	}
}
