package interpreter

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"synapsekernel/internal/statedir"
)

const installRecordVersion = 1

// installRecord lets a job that is run from a terminal use the Python that its notebook used.
type installRecord struct {
	Version int    `json:"version"`
	Python  string `json:"python"`
}

// getInstallRecordPath differs for each copy of this program, since each environment may have its own.
func getInstallRecordPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	directory, err := statedir.Path("installs")
	return filepath.Join(directory, fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(self)))), err
}

// SaveInstallRecord makes python the one that FindPython returns from now on.
func SaveInstallRecord(python string) error {
	path, err := getInstallRecordPath()
	if err != nil {
		return err
	}
	return statedir.WriteJSON(path, installRecord{installRecordVersion, python})
}

// DeleteInstallRecord deletes the record that RememberPython wrote.
func DeleteInstallRecord() error {
	path, err := getInstallRecordPath()
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}

// readRecordedPython returns "" if there is no install record.
func readRecordedPython() string {
	var record installRecord
	if path, err := getInstallRecordPath(); err == nil {
		_ = statedir.ReadJSON(path, installRecordVersion, &record)
	}
	return record.Python
}
