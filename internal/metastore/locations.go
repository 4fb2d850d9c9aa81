package metastore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A location is the text of a Hadoop path, such as file:/data/a b or abfss://c@host/a. It has no percent-encoding.

func formatLocation(path string) string {
	return "file:/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

// ParseLocation returns the path of a location, or false if it is not a file: URI.
func ParseLocation(location string) (path string, isLocal bool) {
	path, isLocal = strings.CutPrefix(location, "file:")
	if withDrive := strings.TrimLeft(path, "/"); filepath.VolumeName(withDrive) != "" {
		path = withDrive
	}
	return filepath.Clean(path), isLocal
}

func (c *catalog) resolveLocation(location string) string {
	if path, isLocal := ParseLocation(location); isLocal {
		return formatLocation(c.resolvePath(path))
	}
	return location
}

// createDirectory ignores a remote location, whose directory Spark creates when it writes.
func createDirectory(location string) error {
	if path, isLocal := ParseLocation(location); isLocal {
		return os.MkdirAll(path, 0o777)
	}
	return nil
}

// renamePath is a variable, so that a test can simulate two file systems.
var renamePath = os.Rename

// moveDirectory does not replace an existing target.
func moveDirectory(sourceLocation, targetLocation string) error {
	source, isSourceLocal := ParseLocation(sourceLocation)
	target, isTargetLocal := ParseLocation(targetLocation)
	if !isSourceLocal || !isTargetLocal {
		return fmt.Errorf("cannot move %s to %s: the local catalog moves only local directories",
			sourceLocation, targetLocation)
	}
	if pathExists(target) {
		return fmt.Errorf("cannot move %s: the target %s %w", source, target, errAlreadyExists)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	if err := renamePath(source, target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// isInside reports whether location is under the directory at parentLocation.
func isInside(location, parentLocation string) bool {
	return strings.HasPrefix(location, parentLocation+"/")
}

// isSelfOrAncestor reports whether directory is path or contains it, through any symbolic link or letter case.
func isSelfOrAncestor(directory fs.FileInfo, path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	for _, current := range []string{path, resolved} {
		for child := ""; child != current; child, current = current, filepath.Dir(current) {
			if info, err := os.Stat(current); err == nil && os.SameFile(directory, info) {
				return true
			}
		}
	}
	return false
}

// pathExists does not follow a symbolic link, whose relative target is wrong while it is in the trash.
func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
