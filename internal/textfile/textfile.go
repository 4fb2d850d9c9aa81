// Package textfile reads the text files that users write.
package textfile

import (
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a UTF-8 or UTF-16 file as UTF-8 with no byte order mark. Line endings are unchanged.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it with the encoding UTF-8", path)
	}
	return text, nil
}
