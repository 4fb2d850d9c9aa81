package localspark

import (
	"embed"
	"errors"
	"os"
	"path/filepath"
)

//go:embed java/*.java python/*.py
var sources embed.FS

// readSource returns an embedded file. It panics if there is none at name.
func readSource(name string) string {
	text, err := sources.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// extractSource copies an embedded file to the same relative path in the conf directory, and returns its path.
func (l *Launch) extractSource(name string) (string, error) {
	path := filepath.Join(l.confDirectory, name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	return path, errors.Join(err, os.WriteFile(path, []byte(readSource(name)), 0o600))
}
