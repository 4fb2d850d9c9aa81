// Package statedir stores the small JSON records that persist between processes.
package statedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// Path returns a directory next to the user's default config file. It is not a cache directory,
// because a paid session whose record is lost could not be stopped.
func Path(name string) (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "synapse-kernel", name), err
}

// WriteJSON atomically replaces the file at path with one that only this user can read.
func WriteJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".temporary-")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(text)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	// On Windows a file cannot be replaced while it is being read, so both sides retry.
	return robustio.Rename(temporary.Name(), path)
}

// ReadJSON reads a record whose "version" field is at most maxVersion.
func ReadJSON(path string, maxVersion int, value any) error {
	text, err := robustio.ReadFile(path)
	if err != nil {
		return err
	}
	var format struct{ Version int }
	if json.Unmarshal(text, &format) == nil && format.Version > maxVersion {
		return fmt.Errorf("%s is from a newer synapse-kernel (format %d); upgrade to read it", path, format.Version)
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s is damaged (%w); fix or delete it", path, err)
	}
	return nil
}
