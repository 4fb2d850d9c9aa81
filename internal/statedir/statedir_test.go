package statedir

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

type record struct {
	Version int           `json:"version"`
	Timeout time.Duration `json:"timeout"`
}

func TestWriteJSONReplacesAPrivateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "record.json")
	for _, written := range []record{{1, time.Hour}, {1, 0}} {
		if err := WriteJSON(path, written); err != nil {
			t.Fatal(err)
		}
		var got record
		if err := ReadJSON(path, 1, &got); got != written || err != nil {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if entries, err := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the directory contains %v, %v", entries, err)
	}
	if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestReadJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	for content, expected := range map[string]string{
		`{"Version": 1, "Timeout": 5, "unknown": null}`: "{1 5ns} <nil>",
		`{"version": 2, "timeout": "5s"}`:               "newer synapse-kernel (format 2)",
		`{"version": 1, "time`:                          "record.json is damaged",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		var got record
		if err := ReadJSON(path, 1, &got); !strings.Contains(fmt.Sprint(got, err), expected) {
			t.Errorf("%s: got %+v, %v", content, got, err)
		}
	}
}
