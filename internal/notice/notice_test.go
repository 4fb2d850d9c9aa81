package notice

import (
	"slices"
	"strings"
	"testing"
)

func TestReportReachesOnlyTheInnermostListener(t *testing.T) {
	var output strings.Builder
	var received []Notice
	outer := WithWriter(t.Context(), &output)
	inner := WithListener(outer, func(notice Notice) { received = append(received, notice) })
	Report(t.Context(), Info, "discarded")
	Report(outer, Info, "uploading %d files", 2)
	Report(inner, Retrying, "retrying")
	if output.String() != "uploading 2 files\n" || !slices.Equal(received, []Notice{{Retrying, "retrying"}}) {
		t.Errorf("got %q and %v", output.String(), received)
	}
	if HasListener(t.Context()) || !HasListener(inner) {
		t.Error("only a context with a listener should report one")
	}
}
