package magics

import (
	"testing"

	"synapsekernel/internal/protocol"
)

func TestStreamWriterDoesNotRetainItsArgument(t *testing.T) {
	t.Parallel()
	kernel, buffer := &testKernel{}, []byte("first")
	if _, err := (streamWriter{notebook: kernel}).Write(buffer); err != nil {
		t.Fatal(err)
	}
	copy(buffer, "later")
	if text := string(listEvents[protocol.TextEvent](kernel)[0].Text); text != "first" {
		t.Errorf("the event has the text %q, expected \"first\"", text)
	}
}
