package metastore

import (
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	bbolterrors "go.etcd.io/bbolt/errors"
)

func TestOnlyADamagedCatalogIsToBeMovedAway(t *testing.T) {
	warehouse := t.TempDir()
	writeFiles(t, warehouse, map[string]string{catalogFileName: "not a bbolt file"})
	if _, _, err := startServer(t, warehouse).ListTableNames(); !strings.Contains(fmt.Sprint(err), "move it away") {
		t.Errorf("the error for a damaged file is %v", err)
	}
	assertEqual(t, "", formatOpenHint(&fs.PathError{Op: "open", Path: catalogFileName, Err: syscall.EACCES}))
	assertEqual(t, ". Another process has held its lock for 1m0s", formatOpenHint(bbolterrors.ErrTimeout))
}
