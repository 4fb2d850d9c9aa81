package render_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/protocol"
	"synapsekernel/internal/render"
	"synapsekernel/internal/sessionstore"
)

func getContent(t *testing.T, bundle protocol.Bundle, mime string) string {
	t.Helper()
	var text string
	if err := json.Unmarshal(bundle[mime], &text); err != nil {
		t.Fatalf("%s: %v", mime, err)
	}
	return text
}

func expand(kind, content string, arguments ...any) protocol.Bundle {
	mimeType := "application/vnd.synapse-kernel." + kind + "+json"
	return render.Expand(protocol.Bundle{mimeType: fmt.Appendf(nil, content, arguments...)})
}

func expectText(t *testing.T, bundle protocol.Bundle, lines ...string) {
	t.Helper()
	if got, expected := getContent(t, bundle, "text/plain"), strings.Join(lines, "\n"); got != expected {
		t.Errorf("got\n%s\nexpected\n%s", got, expected)
	}
}

func TestExpandFormatsTableAsText(t *testing.T) {
	t.Parallel()
	expectText(t, expand("table", `{"columns": [{"name": "n", "type": "bigint", "kind": "number"},
		{"name": "名前", "type": "string"}, {"name": "z"}],
		"rows": [["9007199254740993", "日本😀", "1"], [null, "NULL", "2"], ["1", "\u001b\n", "3"]]}`),
		`               n  名前    z`,
		`          bigint  string`,
		`----------------  ------  -`,
		`9007199254740993  日本😀  1`,
		`            NULL  "NULL"  2`,
		`               1  \x1b\n  3`,
		`3 rows`)
}

func TestExpandReportsVisibleRowRange(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		rows           int
		rest, expected string
	}{
		{0, `"total": 0`, "0 rows"},
		{20, `"total": 20`, "20 rows"},
		{21, `"total": 21`, "First 20 of 21 rows"},
		{1000, `"more": true, "total": null`, "First 20 of more than 1,000 rows"},
		{5, `"more": true, "total": 1234567`, "First 5 of 1,234,567 rows"},
	} {
		rows := strings.Join(slices.Repeat([]string{`["x"]`}, test.rows), ",")
		bundle := expand("table", `{"columns": [{"name": "included"}], "rows": [%s], %s}`, rows, test.rest)
		text, page := getContent(t, bundle, "text/plain"), getContent(t, bundle, "text/html")
		hasFooter := strings.HasSuffix(text, "\n"+test.expected)
		if !strings.HasPrefix(text, "included") || !hasFooter || !strings.Contains(page, ">"+test.expected+"<") {
			t.Errorf("expected the heading and %q in\n%s", test.expected, text)
		}
		if len(page) > 30_000 {
			t.Errorf("%d short rows take %d bytes", test.rows, len(page))
		}
	}
}

func TestExpandSuggestsSeparatorForOneColumn(t *testing.T) {
	t.Parallel()
	for columns, expected := range map[string]string{
		`{"name": "a;b;c"}`:                `";".`,
		`{"name": "a\tb\tc"}`:              `"\t".`,
		`{"name": "a;b"}`:                  "",
		`{"name": "a;b;c"}, {"name": "d"}`: "",
	} {
		bundle := expand("table", `{"columns": [%s]}`, columns)
		_, separator, hasHint := strings.Cut(getContent(t, bundle, "text/plain"), "sep=")
		if separator != expected || strings.Contains(getContent(t, bundle, "text/html"), "sep=") != hasHint {
			t.Errorf("%s: the hint ends with %q; expected %q in the text and the HTML", columns, separator, expected)
		}
	}
}

func TestExpandReportsMalformedContent(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ kind, content string }{
		{"table", `[]`},
		{"table", `{"columns": [{}], "rows": [["a", "b"]]}`},
		{"profile", `[]`},
		{"chart", `[]`},
		{"chart", `{"x_scale": "category", "series": [{"points": [{"x": 0}]}]}`},
		{"chart", `{"spec": {"kind": "bar"}, "categories": [{}], "series": [{"points": [{"x": -1}]}]}`},
		{"chart", `{"spec": {"kind": "bar"}, "categories": [{}], "series": [{"points": [{"x": 1e300}]}]}`},
		{"chart", `{"x_scale": "time", "series": [{"points": [{"x": 1e300}]}]}`},
	} {
		text := getContent(t, expand(test.kind, "%s", test.content), "text/plain")
		if !strings.HasPrefix(text, "The session sent a "+test.kind) {
			t.Errorf("%s: %s", test.content, text)
		}
	}
}

func TestExpandKeepsOtherBundles(t *testing.T) {
	t.Parallel()
	expectText(t, render.Expand(render.DrawText("<a>")), "<a>")
}

func TestExpandFormatsProfileAsText(t *testing.T) {
	t.Parallel()
	expectText(t, expand("profile", `{"rows": 1000, "columns": [
		{"name": "n", "type": "int", "nulls": 1, "distinct": 3, "min": "1", "max": "4",
			"mean": 2.5, "bins": [800, 0, 198, 1]},
		{"name": "s", "type": "string", "nulls": 999, "distinct": 1, "min": null,
			"common": [{"value": "a", "count": 1}]}]}`),
		`column  type         nulls  distinct  min  max  mean  values`,
		`------  ------  ----------  --------  ---  ---  ----  ------`,
		`n       int        1 (<1%)         3  1    4     2.5  █ ▂▁`,
		`s       string  999 (>99%)         1                  a <1%`,
		`2 columns, over all 1,000 rows`)
}

func TestDrawProgress(t *testing.T) {
	t.Parallel()
	job := protocol.Job{ID: 3, Status: "RUNNING", Stages: []protocol.Stage{
		{ID: 4, Total: 9},
		{ID: 5, Done: 2, Total: 2},
		{ID: 6, Done: 500, Running: 2, Failed: 1, Total: 2000},
	}}
	activity := render.Activity{JobCount: 1, Elapsed: 65 * time.Second, Jobs: []protocol.Job{job}}
	expectText(t, render.DrawProgress(activity),
		"Running on Spark · 1 Spark job · 1 failed task · 1 min 05 s",
		"Job 3  Stage 5  [####################]  2 / 2 tasks",
		"       Stage 6  [#####...............]  500 / 2,000 tasks  2 running  1 failed")
	expectText(t, render.DrawSummary(activity), "1 Spark job · 1 failed task · 1 min 05 s")
	expectText(t, render.DrawProgress(render.Activity{Reason: "Sending df", Fraction: 0.5, Elapsed: time.Second}),
		"Sending df · 1.0 s", "[##########..........] 50%")
}

func TestDrawFunctionsEscapeText(t *testing.T) {
	t.Parallel()
	const text, url = `"><img src=x></script><img src=x>%d`, "javascript:void(0)"
	jobs := []protocol.Job{{Stages: []protocol.Stage{{Name: text}}}}
	activity := render.Activity{Reason: text, Link: url, SparkUI: url, Jobs: jobs}
	for name, bundle := range map[string]protocol.Bundle{
		"table": expand("table",
			`{"columns": [{"name": %[1]q, "type": %[1]q, "kind": %[1]q}], "rows": [[%[1]q]]}`, text),
		"profile": expand("profile",
			`{"columns": [{"name": %[1]q, "type": %[1]q, "min": %[1]q, "common": [{"value": %[1]q}]}]}`, text),
		"card":     render.DrawCard(text, []render.Field{{Label: text, Value: text, Link: url}}),
		"rows":     render.DrawRows([][]string{{text}, {text}}),
		"details":  render.DrawCollapsed(text, text),
		"progress": render.DrawProgress(activity),
	} {
		page, err := html.Parse(strings.NewReader(getContent(t, bundle, "text/html")))
		if err != nil {
			t.Fatal(err)
		}
		isVisible := false
		for node := range page.Descendants() {
			isVisible = isVisible || node.Type == html.TextNode && strings.HasPrefix(node.Data, text)
			if node.Type == html.ElementNode && (node.Data == "img" || node.Data == "a") {
				t.Errorf("%s has an element <%s>", name, node.Data)
			}
		}
		if !isVisible {
			t.Errorf("%s does not show the text", name)
		}
	}
}

func TestDrawSummaryLinksOnlyToHTTPURLs(t *testing.T) {
	t.Parallel()
	for url, expected := range map[string]string{
		"javascript:void(0)": "· Spark UI<", `https://ui/"><img>`: `href="https://ui/&#34;&gt;&lt;img&gt;"`,
	} {
		page := getContent(t, render.DrawSummary(render.Activity{SparkUI: url}), "text/html")
		if !strings.Contains(page, expected) {
			t.Errorf("expected %s in %s", expected, page)
		}
	}
}

func TestExpandOmitsCommentsFromScripts(t *testing.T) {
	t.Parallel()
	page := getContent(t, expand("table", `{"columns": [{"name": "a"}], "rows": [["x"]]}`), "text/html")
	if strings.ContainsAny(page, "\r\n") || strings.Contains(page, "@type") || strings.Contains(page, "// ") {
		t.Errorf("the page has a line break or a comment: %s", page)
	}
}

func TestFormatPoolRows(t *testing.T) {
	t.Parallel()
	expectText(t, render.DrawRows(render.FormatPoolRows([]pool.Listing{
		{Name: "a", Type: "livy", Source: "config", Location: "http://a", Default: true},
		{Name: "b", Type: "livy", Source: "config", Location: "http://b", Problem: "no\nkey"},
	})),
		"Name         Type  From    Where",
		"-----------  ----  ------  --------",
		"a (default)  livy  config  http://a",
		"b            livy  config  no key")
}

func TestFormatSessionRows(t *testing.T) {
	t.Parallel()
	started := time.Date(2026, 1, 2, 3, 4, 0, 0, time.Local)
	expectText(t, render.DrawRows(render.FormatSessionRows([]sessionstore.Listing{
		{Name: "a", Pool: "p", State: "idle", Started: started, IdleMinutes: 1.5, Keep: true},
		{Name: "b", Pool: "p", State: "unknown", Started: started, Problem: "503"},
	})),
		"Name  Pool  State         Started           Idle timeout  Kept",
		"----  ----  ------------  ----------------  ------------  ----",
		"a     p     idle          2026-01-02 03:04  1.5 min       yes",
		"b     p     unknown: 503  2026-01-02 03:04  none          no")
}

func TestExpandCountsEachKindOfMissingValue(t *testing.T) {
	t.Parallel()
	expectText(t, expand("profile", `{"rows": 10, "columns": [
		{"name": "n", "type": "double", "nulls": 1, "nans": 2, "distinct": 1, "min": "1", "max": "1"},
		{"name": "s", "type": "string", "empty": 3, "blank": 4, "distinct": 3, "min": "", "max": "a",
			"common": [{"value": " ", "count": 4}, {"value": "", "count": 3}]}]}`),
		`column  type      nulls      NaN    empty    blank  distinct  min  max  mean  values`,
		`------  ------  -------  -------  -------  -------  --------  ---  ---  ----  ---------------`,
		`n       double  1 (10%)  2 (20%)        0        0         1  1    1`,
		`s       string        0        0  3 (30%)  4 (40%)         3  ""   a          " " 40%, "" 30%`,
		`2 columns, over all 10 rows`)
}

func TestDrawProgressStatesWhenItWasUpdated(t *testing.T) {
	t.Parallel()
	bundle := render.DrawProgress(render.Activity{Updated: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)})
	if page := getContent(t, bundle, "text/html"); !strings.Contains(page, "Last updated 2026-01-02 03:04:05 UTC") {
		t.Errorf("the HTML is %s", page)
	}
}

func TestUsesChannelRequiresHandle(t *testing.T) {
	t.Parallel()
	for handle, expected := range map[string]bool{"": false, "h1": true} {
		bundle := expand("table", `{"columns": [{"name": "a"}], "rows": [["x"]], "handle": %q}`, handle)
		if render.UsesChannel(bundle) != expected {
			t.Errorf("handle %q: expected %v", handle, expected)
		}
	}
}

func TestExpandOmitsExplorerFromOutput(t *testing.T) {
	t.Parallel()
	const maxOutputBytes, maxLoaderBytes = 20_000, 1000
	page := getContent(t, expand("table", `{"columns": [{"name": "a"}], "rows": [["x"]], "handle": "h"}`), "text/html")
	if len(page) > maxOutputBytes || len(render.GetChannelLoader()) > maxLoaderBytes {
		t.Errorf("a table of one cell has %d bytes, and the loader %d", len(page), len(render.GetChannelLoader()))
	}
	const definition = "const mountExplorer = (host, channel)"
	if strings.Contains(page, definition) || !strings.Contains(render.GetExplorerModule().Script, definition) {
		t.Errorf("expected %q only in the module", definition)
	}
}
