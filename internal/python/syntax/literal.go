package syntax

import (
	"encoding/json/v2"
	"strings"
)

// FormatPython writes a literal on one line. It returns false for any other expression.
func FormatPython(node *Node) (string, bool) { return formatLiteral(node, false) }

// FormatJSON is FormatPython with JSON's strings and keywords.
func FormatJSON(node *Node) (string, bool) { return formatLiteral(node, true) }

func formatLiteral(node *Node, isJSON bool) (string, bool) {
	switch {
	case node.Is("Str") && isJSON:
		quoted, err := json.Marshal(node.Text)
		return string(quoted), err == nil
	case node.Is("Str"):
		return Quote(node.Text), !strings.ContainsRune(node.Text, '\uFFFD') // It may replace a lone surrogate.
	case node.Is("Bool", "None") && isJSON:
		return strings.Replace(strings.ToLower(node.Text), "none", "null", 1), true
	case node.Is("Int", "Float", "Bool", "None"):
		return node.Text, node.Text != "inf"
	case node.Is("UnaryOp") && node.Detail == "USub" && node.Get("operand").Is("Int", "Float"):
		number, ok := formatLiteral(node.Get("operand"), isJSON)
		return "-" + number, ok
	case !node.Is("List", "Tuple", "Set", "Dict"):
		return "", false
	}
	items := make([]string, len(node.Children))
	for i, child := range node.Children {
		item, ok := formatLiteral(child, isJSON)
		if !ok {
			return "", false
		}
		items[i] = item
	}
	if node.Is("Dict") { // The keys precede the values.
		count := len(items) / 2
		for i := range count {
			items[i] += ": " + items[count+i]
		}
		items = items[:count]
	}
	if node.Is("Tuple") && len(items) == 1 {
		items[0] += ","
	}
	brackets := map[string]string{"List": "[]", "Tuple": "()", "Set": "{}", "Dict": "{}"}[node.Kind]
	return brackets[:1] + strings.Join(items, ", ") + brackets[1:], true
}
