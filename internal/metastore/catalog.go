package metastore

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"
)

const (
	catalogFileName = ".catalog"
	// bucketName holds every record. A later format has another name.
	bucketName = "version-1"
	// lockTimeout limits the wait for another process's transaction.
	lockTimeout = time.Minute
	// warehouseMarker replaces the warehouse's URI in stored JSON, so that a moved or copied warehouse refers to its
	// own files.
	warehouseMarker = `"\u0000warehouse`
	keySeparator    = "\x00"
)

type access bool

const (
	readOnly  access = false
	readWrite access = true
)

// catalog is one process's view of a warehouse.
type catalog struct {
	warehouse   string
	resolvePath func(path string) string

	// mutex is held during a transaction. It guards the remaining fields.
	mutex sync.Mutex
	// missingTables holds the keys of the tables that Spark dropped or did not find, and may therefore be creating.
	// The value is the time of a drop that left the table's files in place, and otherwise zero.
	missingTables map[string]time.Time
	// drops holds this process's dropped tables whose data is in the trash, by table key.
	drops map[string]drop
	// writeCounts holds the number of running saveAsTable calls, by the key that parseTableKey returns.
	writeCounts map[string]int
	// hasWriteReports means that the driver reports each of those calls.
	hasWriteReports bool
	// pathWriteTimes holds the end of the latest write by path, by the lower-case name of its directory.
	pathWriteTimes map[string]time.Time
}

func newCatalog(warehouse string, resolvePath func(string) string) *catalog {
	return &catalog{
		warehouse: warehouse, resolvePath: resolvePath,
		missingTables: map[string]time.Time{}, drops: map[string]drop{}, writeCounts: map[string]int{},
		pathWriteTimes: map[string]time.Time{},
	}
}

// transaction excludes writers in all processes.
type transaction struct {
	*catalog
	// bucket is nil if the catalog has never changed.
	bucket *bbolt.Bucket
	// afterCommit holds the deletions, which cannot be rolled back.
	afterCommit []func() error
}

func (c *catalog) runTransaction(access access, run func(*transaction) error) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := c.recoverDrops(); err != nil {
		return err
	}
	return c.runLocked(access, run)
}

// runLocked is runTransaction for a caller that holds the mutex.
func (c *catalog) runLocked(access access, run func(*transaction) error) error {
	t := &transaction{catalog: c}
	path := filepath.Join(c.warehouse, catalogFileName)
	if access == readWrite {
		if err := os.MkdirAll(c.warehouse, 0o777); err != nil {
			return err
		}
	} else if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return run(t)
	}
	file, err := bbolt.Open(path, 0o666, &bbolt.Options{Timeout: lockTimeout, ReadOnly: access == readOnly})
	if err != nil {
		return fmt.Errorf("opening the catalog %s: %w%s", path, err, formatOpenHint(err))
	}
	if access == readOnly {
		return errors.Join(file.View(func(tx *bbolt.Tx) error {
			t.bucket = tx.Bucket([]byte(bucketName))
			return run(t)
		}), file.Close())
	}
	err = errors.Join(file.Update(func(tx *bbolt.Tx) (err error) {
		if t.bucket, err = tx.CreateBucketIfNotExists([]byte(bucketName)); err != nil {
			return err
		}
		return run(t)
	}), file.Close())
	if err != nil {
		return err
	}
	for _, action := range t.afterCommit {
		err = errors.Join(err, action())
	}
	return err
}

// formatOpenHint returns the text that follows err, an error of bbolt.Open. Not every sign of damage has a sentinel.
func formatOpenHint(err error) string {
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return fmt.Sprintf(". Another process has held its lock for %s", lockTimeout)
	}
	if _, isSystemError := errors.AsType[syscall.Errno](err); isSystemError {
		return ""
	}
	return ". If the file is damaged, move it away: the directories in the warehouse then become tables again"
}

// formatKey returns the key of a record of this kind. The key of a parent is a prefix of its children's keys.
func formatKey(kind string, names ...string) string {
	return strings.ToLower(strings.Join(append([]string{kind}, names...), keySeparator)) + keySeparator
}

// formatWarehouseJSON returns the warehouse's URI as a JSON string without its closing quote.
func (c *catalog) formatWarehouseJSON() string {
	text, _ := json.Marshal(formatLocation(c.warehouse))
	return strings.TrimSuffix(string(text), `"`)
}

// replaceRoot replaces oldRoot in each JSON string of text that is oldRoot or a path under it.
func replaceRoot(text []byte, oldRoot, newRoot string) []byte {
	for _, next := range []string{`/`, `"`} {
		text = bytes.ReplaceAll(text, []byte(oldRoot+next), []byte(newRoot+next))
	}
	return text
}

func (t *transaction) putRecord(key string, record any) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return t.bucket.Put([]byte(key), replaceRoot(text, t.formatWarehouseJSON(), warehouseMarker))
}

func (t *transaction) hasRecord(key string) bool {
	return t.bucket != nil && t.bucket.Get([]byte(key)) != nil
}

// getRecord requires hasRecord(key).
func (t *transaction) getRecord[Record any](key string) (record Record, err error) {
	err = json.Unmarshal(replaceRoot(t.bucket.Get([]byte(key)), warehouseMarker, t.formatWarehouseJSON()), &record)
	return record, err
}

func (t *transaction) listKeys(prefix string) (keys []string) {
	if t.bucket == nil {
		return nil
	}
	cursor := t.bucket.Cursor()
	for key, _ := cursor.Seek([]byte(prefix)); bytes.HasPrefix(key, []byte(prefix)); key, _ = cursor.Next() {
		keys = append(keys, string(key))
	}
	return keys
}

func (t *transaction) listRecords[Record any](prefix string) (records []Record, err error) {
	for _, key := range t.listKeys(prefix) {
		record, recordErr := t.getRecord[Record](key)
		records, err = append(records, record), errors.Join(err, recordErr)
	}
	return records, err
}

func (t *transaction) deleteRecords(prefix string) (err error) {
	for _, key := range t.listKeys(prefix) {
		err = errors.Join(err, t.bucket.Delete([]byte(key)))
	}
	return err
}
