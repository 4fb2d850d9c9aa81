package pipe

import (
	_ "embed"
	"log/slog"
	"os"
	"path/filepath"
)

//go:embed PartitionWriter.java
var partitionWriterSource string

func (t *Transport) GetPartitionWriterSource() string { return partitionWriterSource }

// CreateTransferDirectory creates it in the conf directory, which Stop or the watchdog removes.
func (t *Transport) CreateTransferDirectory() (directory string, remove func(), err error) {
	parent, err := os.MkdirTemp(t.launch.ConfDirectory(), "transfer-")
	if err != nil {
		return "", nil, err
	}
	directory = filepath.Join(parent, "rows")
	return directory, func() {
		// A task of a cancelled job could otherwise create a file during the removal.
		_ = os.Rename(directory, filepath.Join(parent, "removed"))
		slog.Debug("removed a transfer's directory", "error", os.RemoveAll(parent))
	}, os.Mkdir(directory, 0o700)
}
