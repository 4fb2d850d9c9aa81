package metastore

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Parameters that Spark stores for a data source table.
const (
	providerParameter = "spark.sql.sources.provider"
	schemaParameter   = "spark.sql.sources.schema"
	// pathParameter is a serde parameter. Spark reads the table from there, and not from storage.Location.
	pathParameter = "path"
)

func formatTableKey(databaseName, name string) string { return formatKey("table", databaseName, name) }

func (t table) getKey() string { return formatTableKey(t.Database, t.Name) }

func (t table) isDelta() bool { return strings.EqualFold(t.Parameters[providerParameter], "delta") }

func (t *transaction) getTable(databaseName, name string) (table, error) {
	if key := formatTableKey(databaseName, name); t.hasRecord(key) {
		return t.getRecord[table](key)
	}
	if discovered := t.discoverTables(databaseName, name); len(discovered) > 0 {
		return discovered[0].withSchema(), nil
	}
	return table{}, fmt.Errorf("table %s.%s %w", databaseName, name, errNotFound)
}

// lookUpTable is getTable for Spark, which looks a table up before it writes the table's files.
func (t *transaction) lookUpTable(databaseName, name string) (table, error) {
	found, err := t.getTable(databaseName, name)
	key := formatTableKey(databaseName, name)
	if _, isMissing := t.missingTables[key]; !isMissing && errors.Is(err, errNotFound) {
		t.missingTables[key] = time.Time{}
	}
	return found, err
}

func (t *transaction) getTablesByName(databaseName string, names []string) (tables []table, err error) {
	for _, name := range names {
		if found, err := t.getTable(databaseName, name); err == nil {
			tables = append(tables, found)
		} else if !errors.Is(err, errNotFound) {
			return nil, err
		}
	}
	return tables, nil
}

func (t *transaction) loadTables(databaseName string) ([]table, error) {
	tables, err := t.listRecords[table](formatKey("table", databaseName))
	return append(tables, t.discoverTables(databaseName, "")...), err
}

// listTables accepts an empty pattern or tableType, which matches every table.
func (t *transaction) listTables(databaseName, pattern, tableType string) ([]string, error) {
	tables, err := t.loadTables(databaseName)
	var names []string
	for _, table := range tables {
		if tableType == "" || tableType == table.Type {
			names = append(names, table.Name)
		}
	}
	return filterNames(names, pattern), err
}

// prepareTable normalizes the names and locations that Spark sent, and returns the table's default location.
func (t *transaction) prepareTable(target *table) (defaultLocation string, err error) {
	target.Database, target.Name = strings.ToLower(target.Database), strings.ToLower(target.Name)
	if !namePattern.MatchString(target.Name) {
		return "", fmt.Errorf("the table name %q may contain only letters, digits and _", target.Name)
	}
	// Hive's client expects this. Spark retains the original case in the table's parameters.
	for _, columns := range [][]column{target.Storage.Columns, target.PartitionKeys} {
		for index := range columns {
			columns[index].Name = strings.ToLower(columns[index].Name)
		}
	}
	target.Storage.Location = t.resolveLocation(target.Storage.Location)
	for key, value := range target.Storage.Serde.Parameters {
		if strings.EqualFold(key, pathParameter) {
			target.Storage.Serde.Parameters[key] = t.resolveLocation(value)
		}
	}
	parent, err := t.getDatabase(target.Database)
	return parent.Location + "/" + target.Name, err
}

// createTable accepts the name of a discovered table, whose files the caller may have just written.
func (t *transaction) createTable(created table) error {
	defaultLocation, err := t.prepareTable(&created)
	if err != nil {
		return err
	}
	key := created.getKey()
	if t.hasRecord(key) {
		return fmt.Errorf("Table %s %w", created.Name, errAlreadyExists)
	}
	created.CreateTime = int32(time.Now().Unix())
	if created.Type != virtualView {
		created.Storage.Location = cmp.Or(created.Storage.Location, defaultLocation)
		err = createDirectory(created.Storage.Location)
	}
	delete(t.missingTables, key)
	// REPLACE TABLE drops a table that is not Delta and creates it again before it writes, which may fail.
	if t.drops[key].cause != statementCause {
		err = errors.Join(err, t.finishDrop(key))
	}
	return errors.Join(err, t.cancelRestores(key), t.putRecord(key, created))
}

func (t *transaction) alterTable(databaseName, name string, altered table) error {
	previous, err := t.getTable(databaseName, name)
	if err != nil {
		return err
	}
	defaultLocation, err := t.prepareTable(&altered)
	if err != nil {
		return err
	}
	altered.Storage.Location = cmp.Or(altered.Storage.Location, previous.Storage.Location)
	// SET LOCATION names a directory that the catalog did not create.
	isRelocated := altered.getKey() == previous.getKey() && altered.Storage.Location != previous.Storage.Location
	altered.IsDiscovered = previous.IsDiscovered || isRelocated
	if altered.getKey() != previous.getKey() {
		if err := t.renameTable(previous, &altered, defaultLocation); err != nil {
			return err
		}
	}
	return t.putRecord(altered.getKey(), altered)
}

// renameTable moves the partitions of previous to renamed, and the files of a managed table to defaultLocation.
func (t *transaction) renameTable(previous table, renamed *table, defaultLocation string) error {
	if t.hasRecord(renamed.getKey()) {
		return fmt.Errorf("new table %s.%s %w", renamed.Database, renamed.Name, errAlreadyExists)
	}
	partitions, err := t.removeTable(previous)
	if err != nil {
		return err
	}
	if oldLocation := previous.Storage.Location; previous.Type == managedTable {
		if _, isLocal := ParseLocation(oldLocation); isLocal && !t.canDiscard(oldLocation) {
			return fmt.Errorf("cannot move %s, which contains a database; use SET LOCATION first", oldLocation)
		}
		if err := moveDirectory(oldLocation, defaultLocation); err != nil {
			return err
		}
		renamed.Storage.Location = defaultLocation
		for index := range partitions {
			if location := &partitions[index].Storage.Location; isInside(*location, oldLocation) {
				*location = defaultLocation + strings.TrimPrefix(*location, oldLocation)
			}
		}
	}
	return errors.Join(t.cancelRestores(renamed.getKey()), t.putPartitions(*renamed, partitions...))
}

// removeTable deletes the records of a table, and returns its partitions.
func (t *transaction) removeTable(removed table) ([]partition, error) {
	partitionsKey := formatPartitionsKey(removed)
	partitions, err := t.listRecords[partition](partitionsKey)
	return partitions, errors.Join(err, t.deleteRecords(partitionsKey), t.deleteRecords(removed.getKey()))
}

func (t *transaction) dropTable(databaseName, name string, shouldDeleteData bool, options callOptions) error {
	dropped, err := t.getTable(databaseName, name)
	if err != nil {
		return err
	}
	_, isLocal := ParseLocation(dropped.Storage.Location)
	if !isLocal && dropped.Type == managedTable && t.getDropCause(dropped) == overwriteCause {
		// Spark would drop the table, and then fail because its directory is not empty.
		return fmt.Errorf("the local catalog cannot replace the remote files of the table %s.%s; "+
			"use insertInto with overwrite=True, or a Delta table", dropped.Database, dropped.Name)
	}
	t.missingTables[dropped.getKey()] = time.Now()
	if dropped.Type == managedTable && shouldDeleteData && t.canDiscard(dropped.Storage.Location) {
		t.missingTables[dropped.getKey()] = time.Time{}
		if options.Properties["ifPurge"] != "TRUE" {
			return t.beginDrop(dropped)
		}
		t.deleteAfterCommit(dropped.Storage.Location)
	}
	_, err = t.removeTable(dropped)
	return err
}
