package textfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, err := Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for content, isValid := range map[string]bool{
		"é\r\n": true, "\ufeffé\r\n": true, "\xff\xfe\xe9\x00\r\x00\n\x00": true, "\xfe\xff\x00\xe9\x00\r\x00\n": true,
		"\xe9\r\n": false, "\ufeff\xe9\r\n": false,
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Read(path)
		if isValid && string(got) != "é\r\n" || !isValid && !strings.Contains(fmt.Sprint(err), "is not UTF-8") {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}
