package statements

import "testing"

func TestJoinChains(t *testing.T) {
	t.Parallel()
	for code, expected := range map[string]string{
		"df\n  .filter(x)\n  .count()":  "df.\n  filter(x).\n  count()",
		"df // why\n  /* . */ .count()": "df. // why\n  /* . */ count()",
		"val s = \"\"\"a\n.b\"\"\"":     "val s = \"\"\"a\n.b\"\"\"",
		"val u = \"http://h\"\n.length": "val u = \"http://h\".\nlength",
		"val x =\n.5":                   "val x =\n.5",
		".count()":                      ".count()",
	} {
		if actual := joinChains(code); actual != expected {
			t.Errorf("joinChains(%q) = %q; expected %q", code, actual, expected)
		}
	}
}
