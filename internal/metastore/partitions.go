package metastore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func formatPartitionsKey(parent table) string {
	return formatKey("partition", parent.Database, parent.Name)
}

// formatPartitionKey retains the case of values.
func formatPartitionKey(parent table, values []string) string {
	return formatPartitionsKey(parent) + formatPartitionName(parent, values) + keySeparator
}

// formatPartitionName returns the relative path of a partition, such as year=2026/city=A%2FB.
func formatPartitionName(parent table, values []string) string {
	var segments []string
	for index, value := range values[:min(len(values), len(parent.PartitionKeys))] {
		segments = append(segments, escapeSegment(parent.PartitionKeys[index].Name)+"="+escapeSegment(value))
	}
	return strings.Join(segments, "/")
}

// escapeSegment percent-encodes the characters that Hive does.
func escapeSegment(text string) string {
	var escaped strings.Builder
	for _, character := range text {
		if character < ' ' || strings.ContainsRune("\"#%'*/:=?\\\x7f{[]^", character) {
			fmt.Fprintf(&escaped, "%%%02X", character)
		} else {
			escaped.WriteRune(character)
		}
	}
	return escaped.String()
}

// isValidPartitionName is always true, since formatPartitionName escapes every value.
func (t *transaction) isValidPartitionName() (bool, error) { return true, nil }

func (t *transaction) putPartitions(parent table, partitions ...partition) (err error) {
	for _, partition := range partitions {
		partition.Storage.Location = t.resolveLocation(partition.Storage.Location)
		err = errors.Join(err, t.putRecord(formatPartitionKey(parent, partition.Values), partition))
	}
	return err
}

func (t *transaction) findPartition(databaseName, tableName string, values []string) (table, partition, error) {
	parent, err := t.getTable(databaseName, tableName)
	if err != nil {
		return parent, partition{}, err
	}
	key := formatPartitionKey(parent, values)
	if !t.hasRecord(key) {
		return parent, partition{}, fmt.Errorf("partition %s %w", formatPartitionName(parent, values), errNotFound)
	}
	found, err := t.getRecord[partition](key)
	found.Database, found.Table = parent.Database, parent.Name
	return parent, found, err
}

func (t *transaction) getPartition(databaseName, tableName string, values []string) (partition, error) {
	_, found, err := t.findPartition(databaseName, tableName, values)
	return found, err
}

// selectPartitions returns the partitions that have values, in which an empty or omitted one matches any.
func (t *transaction) selectPartitions(databaseName, tableName string, values []string) (table, []partition, error) {
	parent, err := t.getTable(databaseName, tableName)
	if err != nil {
		return parent, nil, err
	}
	// Spark drops partitions one by one, each by its complete values, so this must not read them all.
	prefix := formatPartitionsKey(parent)
	if !slices.Contains(values, "") {
		prefix += formatPartitionName(parent, values)
	}
	partitions, err := t.listRecords[partition](prefix)
	for index := range partitions {
		partitions[index].Database, partitions[index].Table = parent.Database, parent.Name
	}
	return parent, slices.DeleteFunc(partitions, func(candidate partition) bool {
		matches := func(expected, actual string) bool { return expected == "" || expected == actual }
		return !slices.EqualFunc(values, candidate.Values[:min(len(values), len(candidate.Values))], matches)
	}), err
}

func (t *transaction) listPartitions(databaseName, tableName string, values []string) ([]partition, error) {
	_, partitions, err := t.selectPartitions(databaseName, tableName, values)
	return partitions, err
}

func (t *transaction) listAllPartitions(databaseName, tableName string) ([]partition, error) {
	return t.listPartitions(databaseName, tableName, nil)
}

func (t *transaction) listPartitionNames(databaseName, tableName string, values []string) ([]string, error) {
	parent, partitions, err := t.selectPartitions(databaseName, tableName, values)
	var names []string
	for _, partition := range partitions {
		names = append(names, formatPartitionName(parent, partition.Values))
	}
	return names, err
}

func (t *transaction) getPartitionsByName(databaseName, tableName string, names []string) ([]partition, error) {
	parent, partitions, err := t.selectPartitions(databaseName, tableName, nil)
	slices.Sort(names)
	return slices.DeleteFunc(partitions, func(candidate partition) bool {
		_, isRequested := slices.BinarySearch(names, formatPartitionName(parent, candidate.Values))
		return !isRequested
	}), err
}

func (t *transaction) addPartition(added partition) (partition, error) {
	parent, err := t.getTable(added.Database, added.Table)
	if err != nil {
		return added, err
	}
	name := formatPartitionName(parent, added.Values)
	if t.hasRecord(formatPartitionKey(parent, added.Values)) {
		return added, fmt.Errorf("Partition %w: %s", errAlreadyExists, name)
	}
	if added.Storage.Location == "" {
		added.Storage.Location = parent.Storage.Location + "/" + name
	}
	added.Storage.Location, added.CreateTime = t.resolveLocation(added.Storage.Location), int32(time.Now().Unix())
	return added, errors.Join(createDirectory(added.Storage.Location), t.putPartitions(parent, added))
}

func (t *transaction) addPartitions(request addPartitionsRequest) (result addPartitionsResult, err error) {
	for _, requested := range request.Partitions {
		if added, err := t.addPartition(requested); err == nil {
			result.Partitions = append(result.Partitions, added)
		} else if !request.IfNotExists || !errors.Is(err, errAlreadyExists) {
			return result, err
		}
	}
	return result, nil
}

func (t *transaction) alterPartition(databaseName, tableName string, altered partition) error {
	parent, _, err := t.findPartition(databaseName, tableName, altered.Values)
	if err != nil {
		return err
	}
	return t.putPartitions(parent, altered)
}

func (t *transaction) alterPartitions(databaseName, tableName string, partitions []partition) (err error) {
	for _, altered := range partitions {
		err = errors.Join(err, t.alterPartition(databaseName, tableName, altered))
	}
	return err
}

// ownsPartition reports whether the directory of child is inside that of parent, a managed table, and contains no
// database. The catalog moves or deletes no other partition's files.
func (t *transaction) ownsPartition(parent table, child partition) bool {
	location := child.Storage.Location
	_, isLocal := ParseLocation(location)
	isManaged := parent.Type == managedTable && isInside(location, parent.Storage.Location)
	return isManaged && (!isLocal || t.canDiscard(location))
}

func (t *transaction) renamePartition(databaseName, tableName string, values []string, renamed partition) error {
	parent, previous, err := t.findPartition(databaseName, tableName, values)
	if err != nil {
		return err
	}
	name := formatPartitionName(parent, renamed.Values)
	if t.hasRecord(formatPartitionKey(parent, renamed.Values)) {
		return fmt.Errorf("Partition %w: %s", errAlreadyExists, name)
	}
	renamed.Storage.Location = previous.Storage.Location
	if t.ownsPartition(parent, previous) {
		renamed.Storage.Location = parent.Storage.Location + "/" + name
		err = moveDirectory(previous.Storage.Location, renamed.Storage.Location)
	}
	return errors.Join(err, t.deleteRecords(formatPartitionKey(parent, values)), t.putPartitions(parent, renamed))
}

func (t *transaction) dropPartition(databaseName, tableName string, values []string, deleteData bool) (bool, error) {
	parent, dropped, err := t.findPartition(databaseName, tableName, values)
	if err != nil {
		return false, err
	}
	_, isLocal := ParseLocation(dropped.Storage.Location)
	if deleteData && isLocal && t.ownsPartition(parent, dropped) {
		t.afterCommit = append(t.afterCommit, func() error { return t.discardPartition(parent, dropped) })
	}
	return true, t.deleteRecords(formatPartitionKey(parent, values))
}

// discardPartition deletes the directory of dropped or, if parent.IsDiscovered, moves it to the trash, where it does
// not expire. It then removes the empty ancestors below the directory of parent.
func (c *catalog) discardPartition(parent table, dropped partition) (err error) {
	directory, _ := ParseLocation(dropped.Storage.Location)
	if parent.IsDiscovered {
		name := strings.ReplaceAll(formatPartitionName(parent, dropped.Values), "/", ".")
		err = c.moveToTrash(dropped.Storage.Location, formatTrashName(parent.Database+"."+parent.Name+"."+name))
	} else {
		err = os.RemoveAll(directory)
	}
	ancestor := filepath.Dir(directory)
	for isInside(formatLocation(ancestor), parent.Storage.Location) && os.Remove(ancestor) == nil {
		ancestor = filepath.Dir(ancestor)
	}
	return err
}
