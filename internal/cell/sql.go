package cell

import (
	"slices"
	"strings"
	"unicode"
)

// Statement is one SQL statement or BEGIN…END script, split at its :name markers: len(Parts) == len(Names)+1.
type Statement struct {
	Parts []string `json:"parts"`
	Names []string `json:"names"`
	// Line is the zero-based line at which the text starts, and KeywordLine that of Keyword, after any comments.
	Line        int `json:"line"`
	KeywordLine int `json:"-"`
	// Keyword is the first token, in lower case.
	Keyword string `json:"-"`
	// IsText reports that the result is a document, such as a query plan, which a table cell would truncate.
	IsText bool `json:"is_text"`
}

// String returns the statement as the user wrote it.
func (s Statement) String() string {
	var text strings.Builder
	for i, name := range s.Names {
		text.WriteString(s.Parts[i] + ":" + name)
	}
	return text.String() + s.Parts[len(s.Names)]
}

// ReturnsRows reports whether the statement is a query, or a script, which may contain one.
func (s Statement) ReturnsRows() bool {
	keywords := strings.Fields("( select with from values table show desc describe explain begin execute call")
	return slices.Contains(keywords, s.Keyword)
}

// SplitSQL splits a cell into the units that spark.sql accepts. Text that is only comments is not a statement.
// A syntax error, such as an unclosed string or block, is left for Spark to report.
func SplitSQL(text string) []Statement {
	var statements []Statement
	scanner := &sqlScanner{text: text}
	line, lineOffset := 0, 0
	countLines := func(offset int) int {
		line, lineOffset = line+strings.Count(text[lineOffset:offset], "\n"), offset
		return line
	}
	for scanner.end < len(text) {
		start := len(text) - len(strings.TrimLeftFunc(text[scanner.end:], unicode.IsSpace))
		scanner.advance()
		if scanner.token == ";" || scanner.token == "" {
			continue
		}
		statement := Statement{
			Names: []string{}, Line: countLines(start), KeywordLine: countLines(scanner.start), Keyword: scanner.token,
		}
		scanner.markers = nil
		statement.IsText = scanner.skipTopLevelStatement()
		for _, marker := range scanner.markers {
			statement.Parts = append(statement.Parts, text[start:marker.offset])
			statement.Names = append(statement.Names, marker.name)
			start = marker.offset + len(":") + len(marker.name)
		}
		statement.Parts = append(statement.Parts, strings.TrimRightFunc(text[start:scanner.start], unicode.IsSpace))
		statements = append(statements, statement)
	}
	return statements
}

// The skip methods follow SqlBaseParser.g4 only as far as it decides where a statement ends. Those that skip a
// statement stop at its semicolon, and report whether its result is text.

func (s *sqlScanner) skipTopLevelStatement() (isText bool) {
	switch {
	case s.token == "begin" || s.countLabelTokens() > 0:
		return s.skipScriptStatement()
	case s.token == "set":
		s.isRaw = s.peek(1) != "var" && s.peek(1) != "variable" || s.peek(2) == "=" || s.peek(2) == "."
	default:
		s.isRaw = slices.Contains([]string{"reset", "add", "list", "refresh"}, s.token)
	}
	return s.skipSimpleStatement()
}

func (s *sqlScanner) skipSimpleStatement() (isText bool) {
	isDescribe := s.token == "desc" || s.token == "describe"
	isText = s.token == "explain" || s.token == "show" && s.peek(1) == "create"
	for s.token != ";" && s.token != "" {
		s.advance()
	}
	return isText || isDescribe && s.beforePrevious == "as" && s.previous == "json"
}

// countLabelTokens returns the length of `name:` or `IDENTIFIER('name'):` at the current token, or 0.
func (s *sqlScanner) countLabelTokens() int {
	colon := 1
	if s.token == "identifier" && s.peek(1) == "(" {
		colon = 4
	}
	if s.peek(colon) != ":" || !slices.Contains(strings.Fields("begin while repeat loop for"), s.peek(colon+1)) {
		return 0
	}
	if s.text[s.end] != ':' && (s.token == "values" || slices.Contains(operatorKeywords, s.token)) {
		return 0 // a marker, as in `if :begin`
	}
	return colon + 1
}

func (s *sqlScanner) skipScriptStatement() (isText bool) {
	markerCount := len(s.markers)
	for range s.countLabelTokens() {
		s.advance()
	}
	s.markers = s.markers[:markerCount]
	switch {
	case s.accept("begin"):
		s.accept("not")
		s.accept("atomic")
		isText = s.skipBody()
	case s.accept("if", "case"):
		s.skipCondition("then")
		s.skipBody()
	case s.accept("while", "for"):
		s.skipCondition("do")
		s.skipBody()
	case s.accept("loop", "repeat"):
		s.skipBody()
	case s.token == "declare" && s.peek(2) == "handler" && s.peek(3) == "for":
		s.skipHandlerConditions()
		s.skipScriptStatement()
	case s.token == "declare" && (s.peek(2) == "cursor" || s.peek(3) == "cursor"):
		cursor := s.peek(1)
		s.skipSimpleStatement()
		for i := markerCount; i < len(s.markers); i++ {
			s.markers[i].cursor = cursor
		}
	case s.token == "open" && s.peek(2) == "using":
		// The script itself binds the markers in this cursor's query.
		cursor := s.peek(1)
		s.markers = slices.DeleteFunc(s.markers, func(m marker) bool { return m.cursor == cursor })
	default:
		return s.skipSimpleStatement()
	}
	s.skipSimpleStatement() // END with its keyword and label, or UNTIL with its condition
	return isText
}

// skipBody skips the statements of a block with all its branches, up to END or UNTIL.
func (s *sqlScanner) skipBody() (isText bool) {
	for s.token != "" && (s.token != "end" && s.token != "until" || s.countLabelTokens() > 0) {
		switch {
		case s.accept(";", "else"):
		case s.accept("elseif", "when"):
			s.skipCondition("then")
		default:
			isText = s.skipScriptStatement()
		}
	}
	return isText
}

// skipCondition skips an expression or query, and the keyword that ends it. A keyword in the position of an operand
// is a column's name.
func (s *sqlScanner) skipCondition(terminator string) {
	for depth := 0; s.token != ";" && s.token != ""; s.advance() {
		switch {
		case s.token == "case" && !slices.Contains([]string{".", ":", "as"}, s.previous):
			depth++
		case !s.followsOperand():
		case s.token == "end" && depth > 0:
			depth--
		case s.token == terminator && depth == 0:
			s.advance()
			return
		}
	}
}

// skipHandlerConditions skips DECLARE … HANDLER FOR and a list such as `NOT FOUND, SQLSTATE VALUE '22012', A.B`.
func (s *sqlScanner) skipHandlerConditions() {
	for s.token != "" && s.previous != "for" {
		s.advance()
	}
	for hasMore := true; hasMore && s.token != ";"; hasMore = s.accept(",", ".") {
		s.accept("not", "sqlstate")
		s.accept("value")
		s.advance()
	}
}
