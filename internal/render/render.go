// Package render draws the kernel's outputs, as HTML for notebooks and as text for consoles.
// The HTML loads nothing, takes its colours from the page, and remains legible where a
// front end strips its styles and scripts.
package render

import (
	"embed"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"synapsekernel/internal/explore"
	"synapsekernel/internal/protocol"
)

// Expand draws the driver helper's tables, profiles and charts. Any other bundle is returned as it is.
func Expand(data protocol.Bundle) protocol.Bundle {
	if raw, ok := data[explore.TableType]; ok {
		return decodeAndDraw("table", raw, drawTable)
	}
	if raw, ok := data[explore.ProfileType]; ok {
		return decodeAndDraw("profile", raw, drawProfile)
	}
	if raw, ok := data[explore.ChartType]; ok {
		return decodeAndDraw("chart", raw, drawChart)
	}
	return data
}

func decodeAndDraw[T any](kind string, raw json.RawMessage, draw func(T) protocol.Bundle) protocol.Bundle {
	var content T
	if err := json.Unmarshal(raw, &content); err != nil {
		return DrawText("The session sent a " + kind + " that cannot be read: " + err.Error())
	}
	return draw(content)
}

// DrawText returns an output with no HTML form.
func DrawText(text string) protocol.Bundle { return protocol.Bundle{"text/plain": marshalString(text)} }

func marshalString(text string) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return quoted
}

// markup is HTML. Any other string that reaches a page is escaped on the way.
type markup string

func htmlf(format markup, arguments ...any) markup {
	for i, argument := range arguments {
		if text, ok := argument.(string); ok {
			arguments[i] = html.EscapeString(text)
		}
	}
	return markup(fmt.Sprintf(string(format), arguments...))
}

type page struct{ html strings.Builder }

// newPage disables MathJax inside the output.
func newPage(styles ...string) *page {
	p := &page{}
	p.add(`<div class="sk2 mathjax_ignore tex2jax_ignore">`)
	p.add(`<style>%s`, loadAssets()["base.css"])
	for _, name := range styles {
		p.add(`%s`, loadAssets()[name])
	}
	p.add(`</style>`)
	return p
}

func (p *page) add(format markup, arguments ...any) {
	p.html.WriteString(string(htmlf(format, arguments...)))
}

func (p *page) toBundle(text string) protocol.Bundle {
	return protocol.Bundle{"text/plain": marshalString(text), "text/html": marshalString(p.html.String() + "</div>")}
}

//go:embed assets
var assets embed.FS

var minifyPattern = regexp.MustCompile(`(?m)(?s:/\*.*?\*/)|^[ \t]*//.*|^[ \t]+|\r?\n`)

// loadAssets removes comments, indentation and line breaks, since every output carries a copy.
var loadAssets = sync.OnceValue(func() map[string]markup {
	minified := map[string]markup{}
	files, _ := assets.ReadDir("assets") // Embedded files are always readable.
	for _, file := range files {
		source, _ := assets.ReadFile("assets/" + file.Name())
		minified[file.Name()] = markup(minifyPattern.ReplaceAll(source, nil))
	}
	return minified
})

func drawCells(tag markup, texts []string, isRightAligned map[int]bool) (cells markup) {
	for i, text := range texts {
		cells += htmlf(`<%s%s>%s</%[1]s>`, tag, getAlignmentClass(isRightAligned[i]), text)
	}
	return cells
}

func getAlignmentClass(isRightAligned bool) markup {
	if isRightAligned {
		return ` class="sk-num"`
	}
	return ""
}

// drawLink returns only label unless target, which may come from a server, is an HTTP or HTTPS URL.
func drawLink(label, target string) markup {
	parsed, err := url.Parse(target)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return htmlf("%s", label)
	}
	return htmlf(`<a href="%s" target="_blank" rel="noopener">%s</a>`, target, label)
}

func formatInteger(n int) string { return groupDigits(strconv.Itoa(n)) }

// groupDigits inserts thousands separators into a decimal number. Other text is returned as it is.
func groupDigits(number string) string {
	integer, _, _ := strings.Cut(number, ".")
	digits := strings.TrimPrefix(integer, "-")
	if strings.Trim(digits, "0123456789") != "" {
		return number
	}
	for i := len(integer) - 3; i > len(integer)-len(digits); i -= 3 {
		number = number[:i] + "," + number[i:]
	}
	return number
}

func formatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatInteger(n) + " " + noun
}
