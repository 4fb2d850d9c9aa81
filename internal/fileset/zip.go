package fileset

import (
	"archive/zip"
	"bytes"
	"maps"
	"path"
	"slices"
)

// Zip returns an archive that Python can import from. method is zip.Store or zip.Deflate. It stores no times, so with
// zip.Store the same members always give the same bytes.
func Zip(members map[string][]byte, method uint16) []byte {
	names := slices.Collect(maps.Keys(members))
	// Python finds a package without __init__.py only if its directory has an entry.
	for name := range members {
		for directory := path.Dir(name); directory != "."; directory = path.Dir(directory) {
			names = append(names, directory+"/")
		}
	}
	slices.Sort(names)
	var buffer bytes.Buffer // Writing to it cannot fail.
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Compact(names) {
		const firstOfJanuary1980 = 1<<5 | 1
		//nolint:staticcheck // Modified would add a time zone.
		member, _ := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method, ModifiedDate: firstOfJanuary1980})
		_, _ = member.Write(members[name])
	}
	_ = archive.Close()
	return buffer.Bytes()
}
