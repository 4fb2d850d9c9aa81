package kernel

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
)

// kernelInfo builds kernel_info_reply from the child's own reply. Until the child is ready, it uses the cached reply
// of the same interpreter, or else defaults that are valid for every ipykernel.
type kernelInfo struct {
	version string
	file    string // empty if there is no cache

	mu    sync.Mutex
	child []byte
}

func loadKernelInfo(options Options) *kernelInfo {
	i := &kernelInfo{version: options.Version}
	if options.InfoCache != "" {
		i.file = filepath.Join(options.InfoCache, fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(options.Python))))
		i.child, _ = os.ReadFile(i.file)
	}
	return i
}

func (i *kernelInfo) update(child []byte) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if bytes.Equal(child, i.child) {
		return
	}
	i.child = child
	// reply ignores a missing or partially written cache.
	if i.file != "" && os.MkdirAll(filepath.Dir(i.file), 0o700) == nil {
		_ = os.WriteFile(i.file, child, 0o600)
	}
}

func (i *kernelInfo) reply() object {
	content := object{
		"protocol_version": protocolVersion,
		"language_info": object{
			"name":               "python",
			"version":            "3",
			"mimetype":           "text/x-python",
			"file_extension":     ".py",
			"pygments_lexer":     "ipython3",
			"codemirror_mode":    object{"name": "ipython", "version": 3},
			"nbconvert_exporter": "python",
		},
		"help_links":         []any{},
		"supported_features": []string{"debugger"},
	}
	var child object
	i.mu.Lock()
	_ = json.Unmarshal(i.child, &child)
	i.mu.Unlock()
	maps.Copy(content, child)
	banner, _ := content["banner"].(string)
	content["banner"] = "Synapse Kernel " + i.version + ". Type %synapse help for Spark.\n" + banner
	content["status"] = "ok"
	content["implementation"] = "synapse-kernel"
	content["implementation_version"] = i.version
	return content
}
