package metastore

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"time"
)

// ExpectWriteReports declares that the driver calls BeginWrite and EndWrite around each saveAsTable, the only call
// that overwrites a table by dropping it. Any other drop is then never undone.
func (s *Server) ExpectWriteReports() {
	s.catalog.mutex.Lock()
	defer s.catalog.mutex.Unlock()
	s.catalog.hasWriteReports = true
}

// BeginWrite precedes saveAsTable. identifier is its argument.
func (s *Server) BeginWrite(identifier string) {
	s.catalog.mutex.Lock()
	defer s.catalog.mutex.Unlock()
	s.catalog.writeCounts[parseTableKey(identifier)]++
}

// EndWrite follows saveAsTable. If hasFailed, Spark has stopped writing, so a table that it dropped is restored now.
// One whose overwrite was interrupted is restored when the server closes.
func (s *Server) EndWrite(identifier string, hasFailed bool) {
	c, writeKey := s.catalog, parseTableKey(identifier)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.writeCounts[writeKey]--; c.writeCounts[writeKey] > 0 {
		return
	}
	delete(c.writeCounts, writeKey)
	for key, pending := range c.drops {
		dropped := pending.table
		isTarget := writeKey == key || writeKey == formatTableKey("", dropped.Name)
		if hasFailed && pending.cause == overwriteCause && isTarget && !c.isWriting(dropped.Database, dropped.Name) {
			delete(c.drops, key)
			slog.Debug("recovered a failed overwrite", "error", errors.Join(pending.lock.Close(), c.recoverDrops()))
		}
	}
}

// EndPathWrite follows a successful write to path, which is never the first step of a table's creation.
func (s *Server) EndPathWrite(path string) {
	s.catalog.mutex.Lock()
	defer s.catalog.mutex.Unlock()
	s.catalog.pathWriteTimes[strings.ToLower(filepath.Base(path))] = time.Now()
}

// ConfirmDrops follows a job that has succeeded, which therefore left no overwrite of unknown cause unfinished.
func (s *Server) ConfirmDrops() {
	c := s.catalog
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var finalKeys []string
	for key, pending := range c.drops {
		if pending.cause == unknownCause {
			finalKeys = append(finalKeys, key)
		}
	}
	if len(finalKeys) > 0 {
		err := c.runLocked(readWrite, func(t *transaction) error { return t.cancelRestores(finalKeys...) })
		slog.Debug("made a job's drops final", "error", err)
	}
}

// isWriting reports whether a running saveAsTable call may refer to the table. The driver does not report its current
// database, so an unqualified name matches in every database.
func (c *catalog) isWriting(databaseName, name string) bool {
	return c.writeCounts[formatTableKey(databaseName, name)] > 0 || c.writeCounts[formatTableKey("", name)] > 0
}

func (c *catalog) getDropCause(dropped table) dropCause {
	switch {
	case c.isWriting(dropped.Database, dropped.Name):
		return overwriteCause
	case c.hasWriteReports:
		return statementCause
	}
	return unknownCause
}

// parseTableKey returns the table key of an identifier such as spark_catalog.sales.`Orders`. The key of an unqualified
// name has an empty database name.
func parseTableKey(identifier string) string {
	const cutset = "`\" \t\r\n"
	parts := strings.Split("."+identifier, ".")
	return formatTableKey(strings.Trim(parts[len(parts)-2], cutset), strings.Trim(parts[len(parts)-1], cutset))
}
