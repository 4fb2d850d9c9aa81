package notebookutils

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"synapsekernel/internal/cell"
	"synapsekernel/internal/protocol"
)

// Permissions limits a remote driver to the functions that the user's own code names, since other people may be able
// to run statements in a Livy session. The zero value allows only functions that return nothing private.
type Permissions struct {
	// granted has the names of functions, and "read_file PATH" for each file.
	granted sync.Map
}

// triggers has the text that code must contain to call each function.
var triggers = map[string][]string{
	GetSecret: {"getSecret", "secrets.get"}, GetToken: {"getToken"},
	ReadNotebook: {"notebook.run", "notebook import", "runMultiple"},
}

var (
	pipCommand = regexp.MustCompile(`\bpip3? (?:\\\n|.)*`)
	// fileOptionPrefix matches an option that is in the same argument as its file.
	fileOptionPrefix = regexp.MustCompile(`^(?:--requirement=|--constraint=|-[rc])`)
)

// Grant allows the calls that code names, for the rest of the session.
func (p *Permissions) Grant(code string) {
	for function, texts := range triggers {
		for _, text := range texts {
			if strings.Contains(code, text) {
				p.granted.Store(function, true)
			}
		}
	}
	if !strings.Contains(code, "pip") {
		return
	}
	for _, line := range pipCommand.FindAllString(code, -1) {
		tokens, _ := cell.Tokenize(line) // The driver rejects such a line.
		for _, token := range tokens {
			p.granted.Store(ReadFile+" "+fileOptionPrefix.ReplaceAllString(token, ""), true)
		}
	}
}

// Check returns an error unless the call is allowed.
func (p *Permissions) Check(call protocol.CallEvent) error {
	if call.Function == ReadFile {
		if path := strings.Join(call.Arguments, " "); !p.isGranted(ReadFile + " " + path) {
			return fmt.Errorf("the pool has no file %s, and a file of this machine is sent only if "+
				"the pip command has its path as a constant", path)
		}
	}
	if texts := triggers[call.Function]; texts != nil && !p.isGranted(call.Function) {
		return fmt.Errorf("the kernel rejected this call, because no cell that it has sent to the session "+
			"contains %s; to allow it, add the comment # %[1]s to the cell", texts[0])
	}
	return nil
}

// AllowsSecrets reports whether the driver may have received a secret.
func (p *Permissions) AllowsSecrets() bool { return p.isGranted(GetSecret) || p.isGranted(GetToken) }

func (p *Permissions) isGranted(key string) bool {
	_, isGranted := p.granted.Load(key)
	return isGranted
}
