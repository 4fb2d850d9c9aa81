// Package suggest finds the valid name that is closest to a misspelled one.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// FindNearest returns the choice closest to input, or false when none is close.
// Letter case is ignored, and the earlier choice wins a tie.
func FindNearest(input string, choices []string) (string, bool) {
	typed := normalize(input)
	best, bestDistance := "", 0
	for _, choice := range choices {
		candidate := normalize(choice)
		if len(typed) > 3*len(candidate) {
			continue
		}
		distance := levenshtein.ComputeDistance(typed, candidate)
		if isTransposition(typed, candidate) {
			distance = 1
		}
		isNear := distance <= max(1, len(candidate)/3) && distance < len(candidate)
		isPrefix := min(len(typed), len(candidate)) >= 3 &&
			(strings.HasPrefix(candidate, typed) || strings.HasPrefix(typed, candidate))
		if (isNear || isPrefix) && (best == "" || distance < bestDistance) {
			best, bestDistance = choice, distance
		}
	}
	return best, best != ""
}

// Hint returns a suffix for an error message: `; did you mean "x"?`, or "".
func Hint(input string, choices []string) string {
	if nearest, ok := FindNearest(input, choices); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

func normalize(input string) string {
	return strings.ToLower(strings.TrimLeft(input, "-"))
}

func isTransposition(a, b string) bool {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
