// Package fileset lists the files of a directory that are uploaded to a pool.
package fileset

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"synapsekernel/internal/debuglog"
	"synapsekernel/internal/textfile"
)

// credentialNames are patterns for files that usually contain credentials.
var credentialNames = []string{
	".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".pgpass", ".pypirc", ".npmrc", ".git-credentials",
	".databrickscfg", ".s3cfg", ".boto", ".aws", ".azure", ".ssh", ".gnupg", ".kube", ".docker",
	"credentials.json", "credentials.csv", "client_secret*.json", "service?account*.json",
	"secrets.toml", "secrets.json", "secrets.yaml", "secrets.yml",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.pem", "*.key", "*.pfx", "*.p12", "*.p8", "*.jks", "*.keytab",
}

// LocalOutputs is the directory in which local runs write the outputs that have no path.
const LocalOutputs = "job-outputs"

var excludedNames = []string{".git", "__pycache__", ".ipynb_checkpoints", LocalOutputs}

// File is one file of a snapshot.
type File struct {
	Name string // relative to the directory, with forward slashes
	Path string // on this machine
	Size int64
}

// Snapshot lists the files to upload, sorted by lower-cased name, which is the order of Azure ML's hash.
type Snapshot struct {
	Files []File
	// Credentials lists the files and directories that were excluded as probable credentials.
	Credentials []string
}

// List walks directory under the rules of its .amlignore, or else its .gitignore. Each of includes is an external
// file or directory, added under its base name. A credential file is excluded unless .amlignore has the line "!"
// followed by its exact name.
func List(directory string, includes ...string) (*Snapshot, error) {
	return list(directory, includes, ".amlignore", ".gitignore")
}

// ListData is List for input data. It does not read .gitignore, which commonly excludes the data itself.
func ListData(directory string) (*Snapshot, error) { return list(directory, nil, ".amlignore") }

func list(directory string, includes []string, ignoreFiles ...string) (*Snapshot, error) {
	walker, err := newWalker(directory, ignoreFiles)
	if err == nil {
		err = walker.walk(directory, "", nil)
	}
	if err != nil {
		return nil, err
	}
	includes = slices.Compact(slices.Sorted(slices.Values(includes)))
	for index, include := range includes {
		name := filepath.Base(include)
		if _, err := os.Lstat(filepath.Join(directory, name)); err == nil {
			return nil, fmt.Errorf("the include %s has the same name as an entry of %s", include, directory)
		}
		if slices.ContainsFunc(includes[:index], func(other string) bool { return filepath.Base(other) == name }) {
			return nil, fmt.Errorf("more than one include is named %s; remove or rename %s", name, include)
		}
		if err := walker.walk(include, name, nil); err != nil {
			return nil, err
		}
	}
	if len(walker.Files) == 0 {
		return nil, fmt.Errorf("%s has no files to upload: it is empty, or its ignore file excludes all", directory)
	}
	slices.SortStableFunc(walker.Files, func(a, b File) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return &walker.Snapshot, nil
}

// Find returns the file with this name, or an error that explains its exclusion.
func (s *Snapshot) Find(name string) (File, error) {
	if index := slices.IndexFunc(s.Files, func(f File) bool { return f.Name == name }); index >= 0 {
		return s.Files[index], nil
	}
	if slices.Contains(s.Credentials, name) {
		return File{}, fmt.Errorf("%s looks like a credential file: to upload it, add !%[1]s to .amlignore", name)
	}
	return File{}, fmt.Errorf("%s would not be uploaded: it is not a file, or an ignore file excludes it", name)
}

// Report prints the excluded credential files.
func (s *Snapshot) Report(output io.Writer) {
	for _, name := range s.Credentials {
		fmt.Fprintf(output, "Not uploading %s, which looks like credentials. "+
			"A line !%[1]s in .amlignore would send it.\n", name)
	}
}

type walker struct {
	Snapshot
	ignored  gitignore.Matcher
	allowed  map[string]bool
	debugLog fs.FileInfo // excluded: it is private, and grows during the upload
}

func newWalker(directory string, ignoreFiles []string) (*walker, error) {
	w := &walker{allowed: map[string]bool{}}
	w.debugLog, _ = os.Stat(os.Getenv(debuglog.PathVariable))
	var patterns []gitignore.Pattern
	for _, name := range ignoreFiles {
		text, err := textfile.Read(filepath.Join(directory, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			line = strings.TrimRight(line, " \t\r\n")
			if line == "" || line[0] == '#' {
				continue
			}
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
			if line[0] == '!' && name == ".amlignore" {
				w.allowed[strings.Trim(line[1:], "/")] = true
			}
		}
		break
	}
	w.ignored = gitignore.NewMatcher(patterns)
	return w, nil
}

// walk follows symbolic links, and uses parents to detect cycles.
func (w *walker) walk(localPath, name string, parents []fs.FileInfo) error {
	info, err := os.Stat(localPath)
	isDirectory := err == nil && info.IsDir()
	if name != "" {
		if slices.Contains(excludedNames, path.Base(name)) || w.ignored.Match(strings.Split(name, "/"), isDirectory) {
			return nil
		}
		target, _ := os.Readlink(localPath)
		if (isCredential(localPath, isDirectory) || isCredential(target, isDirectory)) && !w.allowed[name] {
			w.Credentials = append(w.Credentials, name)
			return nil
		}
	}
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() && !os.SameFile(info, w.debugLog) {
		w.Files = append(w.Files, File{Name: name, Path: localPath, Size: info.Size()})
	}
	isCycle := slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) })
	if !isDirectory || isCycle {
		return nil
	}
	children, err := os.ReadDir(localPath)
	if err != nil {
		return err
	}
	for _, child := range children {
		err := w.walk(filepath.Join(localPath, child.Name()), path.Join(name, child.Name()), append(parents, info))
		if err != nil {
			return err
		}
	}
	return nil
}

func isCredential(localPath string, isDirectory bool) bool {
	name := strings.ToLower(filepath.Base(localPath))
	// As a file, "credentials" is AWS's; as a directory it is more likely a Python package.
	return name == "credentials" && !isDirectory || slices.ContainsFunc(credentialNames, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
