package reader

import (
	"testing"

	"synapsekernel/internal/cell"
)

func TestGetHandlerCoversEveryVerb(t *testing.T) {
	t.Parallel()
	for _, verb := range cell.ListVerbs() {
		if (&reader{}).getHandler(verb) == nil {
			t.Errorf("export has no handler for %s", verb)
		}
	}
	if (&reader{}).getHandler("undefined") != nil {
		t.Error("a verb without an export rule is accepted")
	}
}
