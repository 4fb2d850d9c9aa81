package values_test

import (
	"strings"
	"testing"

	"synapsekernel/internal/export/values"
	"synapsekernel/internal/testing/notebooktest"
)

func TestEvaluateAll(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		`a = "x"; use(f"{a}/{b}/{a!r}")`:               "x/?/?",
		`use("%s@%s %d%%" % ("a", "b", 1))`:            "a@b ?%",
		`use("{1}{0}{k}{{}}".format("a", "b", k=1))`:   "ba1{}",
		`a = 1; use(a + 1)`:                            "??",
		"a = 'x'\nif c: a = 'y'\nuse(a + '/z')":        "x/z y/z",
		"a = 'x'\na += 'y'\nuse(a)":                    "?",
		"a = 'x'\ndef f():\n global a\n a = 1\nuse(a)": "?",
		"def f(p, q='d'): use(p + q)\nf('a')":          "ad",
		`use(os.path.join("a/", "b", "/c", "d"))`:      "/c/d",
		`use(Path("a") / "b")`:                         "a/b",
		"a = 'x'\n---\n%%synapse -i a\nuse(a)":         "x",
		"a = 'x'\n---\n%%synapse\nuse(a)":              "?",
	} {
		code := notebooktest.Read(t, "---\n"+text).Code
		evaluator, actual := values.NewEvaluator(code), ""
		evaluator.Expand = values.ExpandPathCall
		for _, call := range code.Nodes("Call") {
			if call.Callee() == "use" {
				actual = strings.Join(evaluator.EvaluateAll(call.Argument(0)), " ")
			}
		}
		if strings.ReplaceAll(actual, values.Unknown, "?") != expected {
			t.Errorf("%q: got %q, expected %q", text, actual, expected)
		}
	}
}
