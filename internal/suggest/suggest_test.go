package suggest

import "testing"

func TestNearest(t *testing.T) {
	choices := []string{"start", "stop", "--compute-target", "sessions", "ls"}
	for typed, expected := range map[string]string{
		"statr": "start", "STOP": "stop", "sotp": "stop", "sess": "sessions", "-compute_target": "--compute-target",
		"": "", "x": "", "delete": "",
	} {
		if got, _ := FindNearest(typed, choices); got != expected {
			t.Errorf("%q: got %q, expected %q", typed, got, expected)
		}
	}
}

func TestHint(t *testing.T) {
	for input, expected := range map[string]string{"sotp": `; did you mean "stop"?`, "delete": ""} {
		if got := Hint(input, []string{"stop"}); got != expected {
			t.Errorf("%q: got %q, expected %q", input, got, expected)
		}
	}
}
