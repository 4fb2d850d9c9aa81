package kernelspec

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// UserDir is the user's Jupyter data directory, as `jupyter --data-dir` prints it.
func UserDir() (string, error) {
	if dir := os.Getenv("JUPYTER_DATA_DIR"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return resolveUserDir(runtime.GOOS, home, os.Getenv), nil
}

func resolveUserDir(system, home string, getenv func(string) string) string {
	falseValues := []string{"", "no", "n", "false", "off", "0", "0.0"}
	platformDirs := !slices.Contains(falseValues, strings.ToLower(getenv("JUPYTER_PLATFORM_DIRS")))
	switch {
	case system == "darwin" && platformDirs:
		return filepath.Join(home, "Library", "Application Support", "Jupyter")
	case system == "darwin":
		return filepath.Join(home, "Library", "Jupyter")
	case system == "windows" && platformDirs:
		return filepath.Join(getenv("LOCALAPPDATA"), "jupyter")
	case system == "windows":
		return filepath.Join(getenv("APPDATA"), "jupyter")
	}
	return filepath.Join(cmp.Or(getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "jupyter")
}

// PrefixDir is the Jupyter data directory under an installation prefix.
func PrefixDir(prefix string) string { return filepath.Join(prefix, "share", "jupyter") }

// EnvironmentDir is the Jupyter data directory of the environment that an interpreter belongs to.
func EnvironmentDir(ctx context.Context, python string) (string, error) {
	const script = "import os, sys; sys.stdout.buffer.write(os.fsencode(sys.prefix))"
	prefix, err := exec.CommandContext(ctx, python, "-c", script).Output()
	if err != nil {
		return "", fmt.Errorf("cannot read sys.prefix from %s: %w", python, err)
	}
	return PrefixDir(string(prefix)), nil
}

// Find returns the directory of the kernelspec that Jupyter would use in python's environment, and validates it.
func Find(ctx context.Context, python string) (string, error) {
	// On an error the directory is empty, and is skipped below as a relative path.
	user, _ := UserDir()
	environment, _ := EnvironmentDir(ctx, python)
	system := []string{PrefixDir("/usr/local"), PrefixDir("/usr"), filepath.Join(os.Getenv("PROGRAMDATA"), "jupyter")}
	searchPath := append(filepath.SplitList(os.Getenv("JUPYTER_PATH")), environment, user)
	for _, dataDir := range append(searchPath, system...) {
		directory := filepath.Join(dataDir, "kernels", variants[0].name)
		text, err := os.ReadFile(filepath.Join(directory, "kernel.json"))
		if err != nil || !filepath.IsAbs(directory) {
			continue
		}
		var found spec
		if json.Unmarshal(text, &found) != nil || len(found.Argv) == 0 {
			return directory, fmt.Errorf("%s is damaged. Run `synapse-kernel install` again", directory)
		}
		// A wheel's kernelspec has only the program's name, which is on Jupyter's PATH.
		if _, err := exec.LookPath(found.Argv[0]); err != nil && filepath.IsAbs(found.Argv[0]) {
			return directory, fmt.Errorf("%s starts %s, which does not exist. Run `synapse-kernel install` again",
				directory, found.Argv[0])
		}
		return directory, checkOwnership(directory)
	}
	return "", errors.New("no kernel named synapse is registered with Jupyter. Run `synapse-kernel install`")
}
