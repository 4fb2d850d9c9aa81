package syntax

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func startParser(t *testing.T) *Parser {
	t.Helper()
	parser, err := Start(t.Context(), "python3")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(parser.Close)
	return parser
}

func TestResolveNamesFindsFreeGlobals(t *testing.T) {
	parser := startParser(t)
	for source, expected := range map[string]string{
		"a = b; c = a":                                    "b",
		"a += 1":                                          "a",
		"if c:\n a = 1\nelse:\n a = 2\na":                 "c",
		"if c:\n a = 1\na":                                "c a",
		"for i in r:\n a = i\na":                          "r a",
		"try:\n import a\nexcept E:\n a = None\na":        "E",
		"[i + k for i in r if i]":                         "r k",
		"def f(p, q=d):\n own = p\n return own + g":       "d g",
		"def f():\n global n\n n = n + 1":                 "n",
		"class C(B):\n x = 1\n def m(self): return x":     "B x",
		"é = 'é'; f'{é!r:>{width}} width {d[\"é\"]} {k}'": "width d k",
	} {
		tree, err := parser.Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		if actual := listFreeNames(tree); actual != expected {
			t.Errorf("%q: got %q, expected %q", source, actual, expected)
		}
		for name := range tree.Walk() {
			if name.Is("Name") && name.Detail == "Load" && source[name.Start:name.End] != name.Text {
				t.Errorf("%q: %s is not at %d", source, name.Text, name.Start)
			}
		}
	}
}

func listFreeNames(tree *Node) string {
	var names []string
	for _, use := range ResolveNames(tree).Uses {
		if use.Scope == nil && use.Reads && !use.Covered {
			names = append(names, use.Text)
		}
	}
	return strings.Join(names, " ")
}

func TestParseFindsMagics(t *testing.T) {
	const source = "s = '''\n%text\n'''\nn = (7\n% 2)\nif n:\n    %time f()\nfiles = !ls \\\n -l\nlen?"
	tree, err := startParser(t).Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for n := range tree.Walk() {
		if n.Is("Magic") {
			got = append(got, n.Text)
		}
	}
	if expected := []string{"%time f()", "!ls \\\n -l", "len?"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestParseReportsSyntaxErrors(t *testing.T) {
	parser := startParser(t)
	for source, line := range map[string]int{
		"a = 1\nb = = 2": 2, strings.Repeat("(", 5000): 1, "a" + strings.Repeat(".b", 100_000): 1, "a\x00": 1,
	} {
		var syntax *SyntaxError
		if _, err := parser.Parse(source); !errors.As(err, &syntax) || syntax.Line != line {
			t.Errorf("%.20q: got %v, expected an error at line %d", source, err, line)
		}
	}
}

func TestQuoteRoundTrips(t *testing.T) {
	parser := startParser(t)
	for _, text := range []string{"", `a"b'c\`, "two\nlines\"", "\"\"\"\n\\\n", "日本😀\u2028\x01\t"} {
		for _, quoted := range []string{Quote(text), QuoteBlock(text)} {
			if tree, err := parser.Parse(quoted); err != nil || tree.Children[0].Get("value").Text != text {
				t.Errorf("%s does not read back as %q: %v", quoted, text, err)
			}
		}
	}
}

// Each source is skipped by an interpreter that predates its syntax.
func TestResolveNamesAcceptsNewSyntax(t *testing.T) {
	parser := startParser(t)
	for source, expected := range map[string]string{
		"match a:\n case {'k': b, **c} | C(d=b, e=c): b, c": "a C",
		"try: a\nexcept* E as e: e":                         "a E",
		"def f[T](x: T): return x\nclass C[U](B[U]): pass":  "B",
		"type A = list[B]\nA":                               "list B",
		"t'{a!r:{b}}'":                                      "a b",
		"lazy import a\n[*b for b in a + c]":                "c",
	} {
		tree, err := parser.Parse(source)
		if _, isTooNew := errors.AsType[*SyntaxError](err); isTooNew && !strings.HasPrefix(source, "match") {
			continue
		}
		if actual := listFreeNames(tree); err != nil || actual != expected {
			t.Errorf("%q: got %q, %v, expected %q", source, actual, err, expected)
		}
	}
}

func TestDeleteNodes(t *testing.T) {
	const source = "# About f.\n@d\ndef f(): pass\nif a:\n    x\nx; b\n"
	tree, err := startParser(t).Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	isDeleted := map[*Node]bool{tree.Children[0]: true, tree.Children[1].Get("body"): true, tree.Children[2]: true}
	edits := Edits{}
	edits.Wrap(tree.Children[3], "g(h(")
	const expected = "if a:\n    pass\npass; g(h(b))\n"
	if actual := ApplyEdits(source, DeleteNodes(source, isDeleted), edits[tree]); actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestFormatLiteral(t *testing.T) {
	tree, err := startParser(t).Parse("{'a': [True, None], 'b': (-1.5,)}\n[x]")
	if err != nil {
		t.Fatal(err)
	}
	python, _ := FormatPython(tree.Children[0].Get("value"))
	json, _ := FormatJSON(tree.Children[0].Get("value").Get("values"))
	_, isLiteral := FormatPython(tree.Children[1].Get("value"))
	if python != `{"a": [True, None], "b": (-1.5,)}` || json != "[true, null]" || isLiteral {
		t.Errorf("got %s, %s, %v", python, json, isLiteral)
	}
}
