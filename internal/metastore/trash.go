package metastore

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Spark overwrites a table that is not Delta in three steps: it drops the table, writes the files, and creates the
// table. So a dropped table's data moves to the trash, and the last step deletes it. If the overwrite does not finish,
// the table is restored. Otherwise the data expires.

const (
	trashDirectory = ".trash"
	// lockSuffix names a file beside data that expires. The process that dropped the table holds its lock.
	lockSuffix = ".lock"
	// parentSuffix names a file that holds the parent of another trash directory, on the file system of the data.
	parentSuffix   = ".parent"
	trashRetention = 24 * time.Hour
)

// dropCause is what the driver has reported of a drop. The Thrift call is the same for each.
type dropCause string

const (
	// unknownCause is that of a Java or Scala job. Its drop is an overwrite if a write to the directory follows.
	unknownCause   dropCause = ""
	overwriteCause dropCause = "overwrite"
	statementCause dropCause = "statement"
)

// dropRecord describes a dropped table that may have to be restored.
type dropRecord struct {
	Table      table       `json:"table"`
	Partitions []partition `json:"partitions,omitempty"`
	Cause      dropCause   `json:"cause,omitempty"`
	// IsFinal means that the drop's job succeeded, or that the table has been created again.
	IsFinal bool `json:"isFinal,omitzero"`
}

type drop struct {
	trashName string
	table     table
	cause     dropCause
	lock      *flock.Flock
}

func (c *catalog) locateTrash(trashName string) string {
	return filepath.Join(c.warehouse, trashDirectory, trashName)
}

func (c *catalog) newTrashLock(trashName string) *flock.Flock {
	return flock.New(c.locateTrash(trashName) + lockSuffix)
}

// openTrashLock does not create the lock file, which another process may have just removed to retain the data.
func (c *catalog) openTrashLock(trashName string) *flock.Flock {
	return flock.New(c.locateTrash(trashName)+lockSuffix, flock.SetFlag(os.O_RDONLY))
}

func removeLock(lock *flock.Flock) error { return errors.Join(lock.Close(), os.Remove(lock.Path())) }

func formatTrashName(name string) string {
	return name + time.Now().Format("-2006-01-02-150405.000000")
}

// locateData returns the directory that holds the data of trashName.
func (c *catalog) locateData(trashName string) string {
	if parent, _ := os.ReadFile(c.locateTrash(trashName) + parentSuffix); len(parent) > 0 {
		return filepath.Join(string(parent), trashDirectory, trashName)
	}
	return c.locateTrash(trashName)
}

// moveToTrash moves a directory to the warehouse's trash or, from another file system, to a trash beside it.
// It expires only if it has a lock file.
func (c *catalog) moveToTrash(location, trashName string) error {
	err := moveDirectory(location, formatLocation(c.locateTrash(trashName)))
	if _, isRenameError := errors.AsType[*os.LinkError](err); !isRenameError {
		return err
	}
	directory, _ := ParseLocation(location)
	if err := os.WriteFile(c.locateTrash(trashName)+parentSuffix, []byte(filepath.Dir(directory)), 0o666); err != nil {
		return err
	}
	if err = moveDirectory(location, formatLocation(c.locateData(trashName))); err != nil {
		return errors.Join(err, c.deleteData(trashName))
	}
	return nil
}

// deleteData retains the record of the data's directory until the data is deleted.
func (c *catalog) deleteData(trashName string) error {
	directory := c.locateData(trashName)
	if err := os.RemoveAll(directory); err != nil || directory == c.locateTrash(trashName) {
		return err
	}
	_ = os.Remove(filepath.Dir(directory)) // It fails unless that trash is empty.
	return os.Remove(c.locateTrash(trashName) + parentSuffix)
}

// canDiscard reports whether the directory at location may be moved or deleted as the data of one table.
func (t *transaction) canDiscard(location string) bool {
	directory, isLocal := ParseLocation(location)
	info, err := os.Stat(directory)
	if !isLocal || err != nil {
		return isLocal
	}
	// SET LOCATION can give a managed table the directory of a database, the warehouse or the project.
	names, _ := t.listAllDatabases()
	protected := []string{t.warehouse}
	for _, name := range names {
		found, _ := t.getDatabase(name)
		if path, isLocal := ParseLocation(found.Location); isLocal {
			protected = append(protected, path)
		}
	}
	return !slices.ContainsFunc(protected, func(path string) bool { return isSelfOrAncestor(info, path) })
}

// beginDrop commits the drop record before the data moves, so that recoverDrop can undo a move that was not committed.
func (t *transaction) beginDrop(dropped table) error {
	partitions, err := t.listRecords[partition](formatPartitionsKey(dropped))
	trashName := formatTrashName(dropped.Database + "." + dropped.Name)
	pending := drop{trashName, dropped, t.getDropCause(dropped), t.newTrashLock(trashName)}
	directory, _ := ParseLocation(dropped.Storage.Location)
	if previous, isPending := t.drops[dropped.getKey()]; isPending && isIncomplete(directory) {
		// The table has had no data since the previous drop, so that drop's data remains until it expires.
		delete(t.drops, dropped.getKey())
		err = errors.Join(err, previous.lock.Close())
	}
	if err := errors.Join(err, os.MkdirAll(t.locateTrash(""), 0o777), t.finishDrop(dropped.getKey())); err != nil {
		return err
	}
	if err := pending.lock.Lock(); err != nil {
		return err
	}
	t.afterCommit = append(t.afterCommit, func() error {
		err := t.runLocked(readWrite, func(t *transaction) error { return t.discardTable(dropped, trashName) })
		if err != nil {
			return errors.Join(err, pending.lock.Close())
		}
		t.drops[dropped.getKey()] = pending
		return nil
	})
	record := dropRecord{Table: dropped, Partitions: partitions, Cause: pending.cause}
	return t.putRecord(formatKey("drop", trashName), record)
}

// discardTable deletes the records of a managed table, and moves its directory to the trash.
func (t *transaction) discardTable(dropped table, trashName string) error {
	if _, err := t.removeTable(dropped); err != nil {
		return err
	}
	return t.moveToTrash(dropped.Storage.Location, trashName)
}

func (t *transaction) deleteAfterCommit(location string) {
	directory, _ := ParseLocation(location)
	t.afterCommit = append(t.afterCommit, func() error { return os.RemoveAll(directory) })
}

// cancelRestores stops every process's drops of the tables with tableKeys from being undone.
func (t *transaction) cancelRestores(tableKeys ...string) (err error) {
	for _, key := range t.listKeys(formatKey("drop")) {
		record, recordErr := t.getRecord[dropRecord](key)
		if recordErr == nil && slices.Contains(tableKeys, record.Table.getKey()) {
			record.IsFinal = true
			recordErr = t.putRecord(key, record)
		}
		err = errors.Join(err, recordErr)
	}
	return err
}

// finishDrop makes this process's drop of the table with tableKey final, if there is one.
func (t *transaction) finishDrop(tableKey string) error {
	pending, isPending := t.drops[tableKey]
	if !isPending {
		return nil
	}
	delete(t.drops, tableKey)
	if pending.table.IsDiscovered {
		// This precedes the commit, after which data with a lock file can expire.
		slog.Debug("retained a dropped table's data", "error", removeLock(pending.lock))
	} else {
		t.afterCommit = append(t.afterCommit, func() error {
			err := errors.Join(t.deleteData(pending.trashName), removeLock(pending.lock))
			slog.Debug("deleted a dropped table's data", "error", err)
			return nil
		})
	}
	return t.deleteRecords(formatKey("drop", pending.trashName))
}

// closeTrash recovers this process's drops, and deletes the data that has expired.
func (c *catalog) closeTrash() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, pending := range c.drops {
		_ = pending.lock.Close()
	}
	clear(c.drops)
	if err := c.recoverDrops(); err != nil {
		return err
	}
	return c.deleteExpiredData()
}

// deleteExpiredData skips data that has a drop record, even if its lock is free: recoverDrop may restore or retain it.
// It requires the mutex.
func (c *catalog) deleteExpiredData() error {
	dropKeys, err := c.listDropKeys()
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(c.locateTrash(""))
	for _, entry := range entries {
		trashName, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		info, _ := entry.Info()
		isExpired := isLock && info != nil && time.Since(info.ModTime()) >= trashRetention
		if !isExpired || slices.Contains(dropKeys, formatKey("drop", trashName)) {
			continue
		}
		lock := c.openTrashLock(trashName)
		if isAbandoned, _ := lock.TryLock(); isAbandoned {
			err = errors.Join(err, c.deleteData(trashName), removeLock(lock))
		}
	}
	return err
}

// listDropKeys requires the mutex.
func (c *catalog) listDropKeys() (keys []string, err error) {
	err = c.runLocked(readOnly, func(t *transaction) error {
		keys = t.listKeys(formatKey("drop"))
		return nil
	})
	return keys, err
}

// recoverDrops handles the drops of processes that have ended. It precedes every transaction, so that no process has
// begun to write such a table since. It requires the mutex.
func (c *catalog) recoverDrops() error {
	keys, err := c.listDropKeys()
	for _, key := range keys {
		trashName := strings.Split(key, keySeparator)[1]
		lock := c.openTrashLock(trashName)
		// An error means that the user has deleted the trash, or that another process has recovered the drop.
		if isAbandoned, lockErr := lock.TryLock(); isAbandoned || lockErr != nil {
			err = errors.Join(err, c.runLocked(readWrite, func(t *transaction) error {
				return t.recoverDrop(key, trashName, lock)
			}), lock.Close())
		}
	}
	return err
}

// recoverDrop restores the table of a drop record if the drop, or the overwrite that it began, is unfinished.
func (t *transaction) recoverDrop(key, trashName string, lock *flock.Flock) error {
	if !t.hasRecord(key) {
		return nil
	}
	record, err := t.getRecord[dropRecord](key)
	if err := errors.Join(err, t.deleteRecords(key)); err != nil {
		return err
	}
	dropped, trashPath := record.Table, t.locateData(trashName)
	directory, _ := ParseLocation(dropped.Storage.Location)
	isOverwrite := record.Cause == overwriteCause || record.Cause == unknownCause && pathExists(directory)
	isUnfinished := isOverwrite && isIncomplete(directory)
	if t.hasRecord(dropped.getKey()) {
		isUnfinished = !pathExists(directory)
	}
	_, databaseErr := t.getDatabase(dropped.Database)
	shouldRestore := isUnfinished && !record.IsFinal && pathExists(trashPath) && databaseErr == nil
	if shouldRestore || dropped.IsDiscovered || !pathExists(trashPath) {
		_ = removeLock(lock) // Windows cannot remove a file that is open.
	}
	if !shouldRestore {
		return nil
	}
	slog.Debug("restoring a table after an unfinished overwrite", "directory", directory)
	// What remains without the staging directory is part of a commit, or another process's write.
	if os.RemoveAll(filepath.Join(directory, stagingDirectory)) != nil || os.Remove(directory) != nil {
		err = t.moveToTrash(dropped.Storage.Location, formatTrashName(dropped.Database+"."+dropped.Name+"-unfinished"))
	}
	if err == nil {
		err = moveDirectory(formatLocation(trashPath), dropped.Storage.Location)
	}
	if err != nil {
		// An error would fail every later transaction. The data does not expire.
		slog.Debug("the table was not restored", "error", err)
		return nil
	}
	_ = t.deleteData(trashName) // Only the record of its directory remains.
	return errors.Join(t.putRecord(dropped.getKey(), dropped), t.putPartitions(dropped, record.Partitions...))
}

// isIncomplete reports whether a write to directory has not begun, or has not finished its commit.
func isIncomplete(directory string) bool {
	entries, _ := os.ReadDir(directory)
	return len(entries) == 0 || pathExists(filepath.Join(directory, stagingDirectory))
}
