package wrangle

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"synapsekernel/internal/python/syntax"
)

// The queries that collect the evidence for suggestions from all rows.

const (
	maxProfileRows = 20_000

	markerShape, integerShape, floatShape, codeShape = "marker", "integer", "float", "code"
	// numberPadding is the white space that a cast ignores.
	numberPadding = `[\x00-\x20]*`
	// nonNumberCharacter matches a character that no number shape or notation has.
	nonNumberCharacter = `(?U)[^-+\d.,eE\s\p{Sc}\x00-\x20]`
)

var (
	markers   = []string{"", "n/a", "na", "#n/a", "null", "none", "nan", "-", "--", "?"}
	caseNames = []string{"title", "lower", "upper"}
	// dateFormats lists each format after its alternative with the day and month exchanged.
	dateFormats = []string{
		"yyyy-M-d", "yyyy/M/d", "d/M/yyyy", "M/d/yyyy", "d.M.yyyy", "d-M-yyyy", "M-d-yyyy", "d MMM yyyy", "d-MMM-yyyy",
		"MMM d, yyyy", "d MMMM yyyy", "MMMM d, yyyy", "yyyy-MM-dd HH:mm", "yyyy-MM-dd HH:mm:ss",
		"yyyy-MM-dd HH:mm:ss.SSSSSS", "yyyy-MM-dd'T'HH:mm:ss", "yyyy-MM-dd'T'HH:mm:ssXXX",
		"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", "d/M/yyyy H:mm", "M/d/yyyy H:mm", "d/M/yyyy H:mm:ss", "M/d/yyyy H:mm:ss",
	}
)

// valueGroup counts the values of a column that have the same properties.
type valueGroup struct {
	// shapes holds markerShape, or each number shape, number notation and date format that the values match.
	shapes   []string
	isPadded bool
	// cases holds those of caseNames that leave the values unchanged.
	cases                []string
	example              string
	count, distinctCount int
}

// columnProfile is the evidence for one column's suggestions.
type columnProfile struct {
	column
	groups []valueGroup
	// spellings are two values that differ only in letter case, if there are any.
	spellings []string
}

// formatShapes returns the Column that lists the shapes of the column "value", separated by "|".
func formatShapes() string {
	value := column{Name: "value"}
	formatMatch := func(pattern string) string {
		return `F.col("value").rlike(` + formatPattern("^"+numberPadding+pattern+numberPadding+`\z`) + ")"
	}
	var notations, dates []string
	for _, n := range numberNotations {
		notations = append(notations,
			fmt.Sprintf("F.when(%s.rlike(%s), %q)", formatUndecorated(value), formatPattern(n.pattern), n.example))
	}
	for _, format := range dateFormats {
		dates = append(dates, fmt.Sprintf("F.when(%s.isNotNull(), %q)", new(builder).formatTimestamp(format), format))
	}
	allNotations := numberNotations[0].example + "|" + numberNotations[1].example
	// The first conditions dispose of most values cheaply.
	conditions := []string{
		fmt.Sprintf(`F.when(~text.rlike(r"\d"), F.when(F.lower(%s).isin(%s), %q).otherwise(""))`,
			formatTrimmed(value), joinFormatted(markers, syntax.Quote), markerShape),
		fmt.Sprintf(`when(text.rlike(r"^\w+[-/. ]\w+(, |[-/. ])\d") & ~text.rlike(%s), F.concat_ws("|", %s))`,
			formatPattern(`^\d{1,3}([. ]\d{3})+(,\d+)?$`), strings.Join(dates, ", ")),
		fmt.Sprintf(`when(text.rlike(%s), "")`, formatPattern(nonNumberCharacter)),
		// A number with a leading zero, or with more digits than a bigint or a double holds, is an identifier.
		fmt.Sprintf("when(%s, %q)", formatMatch(`[-+]?(0\d+|\d{19,})`), codeShape),
		fmt.Sprintf("when(%s, %q)", formatMatch(`[-+]?\d+`), integerShape+"|"+allNotations),
		fmt.Sprintf(`otherwise(F.concat_ws("|", F.when(%s, %q), %s))`,
			formatMatch(`[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`), floatShape, strings.Join(notations, ", ")),
	}
	// Spark 3.5 interprets the function of transform, whose generated code would be too long for the JVM to compile.
	return fmt.Sprintf(`F.transform(F.array(F.trim("value")), lambda text: %s)[0]`, strings.Join(conditions, "."))
}

// formatValues returns the frame of the non-null values of columns, as text, each with the index of its column.
func formatValues(columns []column) string {
	texts := joinFormatted(columns, func(c column) string { return c.formatColumn() + `.cast("string")` })
	return fmt.Sprintf(`df.select(F.posexplode(F.array(%s)).alias("index", "value")).dropna()`, texts)
}

// newGroupsOutput returns the value groups of columns. Each distinct value is classified once.
func newGroupsOutput(columns []column) output {
	cases := joinFormatted(caseNames, func(name string) string {
		return fmt.Sprintf(`F.when(%s == F.col("value"), %q)`, fmt.Sprintf(caseFormats[name], `"value"`), name)
	})
	groups := fmt.Sprintf(`%s.groupBy("index", "value").count().withColumn("shapes", %s).groupBy("index", "shapes", `+
		`F.col("value").rlike(%s), F.concat_ws("|", %s), F.when(F.col("shapes") == %q, F.col("value")))`+
		`.agg(F.min("value"), F.sum("count"), F.count("count")).orderBy(F.sum("count").desc(), F.min("value"))`,
		formatValues(columns), formatShapes(), formatPattern(paddingPattern), cases, markerShape)
	return output{groups, maxProfileRows, maxCellLength}
}

// newSpellingsOutput returns two values that differ only in letter case, for each of columns that has such values.
func newSpellingsOutput(columns []column) output {
	spellings := fmt.Sprintf(`%s.distinct().select("index", %s.alias("value")).groupBy("index", `+
		`F.lower("value").alias("key")).agg(F.array(F.min("value"), F.max("value")).alias("pair"))`+
		`.filter((F.col("pair")[0] != F.col("pair")[1]) & ~F.lower(F.col("pair")[0]).isin(%s)).groupBy("index")`+
		`.agg(F.min("pair").alias("pair")).selectExpr("index", "pair[0]", "pair[1]")`,
		formatValues(columns), formatTrimmed(column{Name: "value"}), joinFormatted(markers, syntax.Quote))
	return output{spellings, maxProfileRows, maxExampleLength}
}

// newFingerprintOutput returns the row count, and for each of columns a number that changes with its values.
func newFingerprintOutput(columns []column) output {
	aggregates := mapSlice(columns, func(c column) string { return "F.try_sum(F.hash(" + c.formatColumn() + "))" })
	aggregates = slices.Insert(aggregates, 0, `F.count("*")`)
	return output{"df.agg(" + strings.Join(aggregates, ", ") + ")", 1, maxCellLength}
}

// newDistinctRowsOutput returns the number of distinct rows. Where it can, it compares hashes of 96 bits in all, so
// that the shuffle does not grow with the width of a row.
func newDistinctRowsOutput(columns []column) output {
	var names, hashed []string
	for i, c := range columns {
		// A hash ignores null, so it does not distinguish the positions of nulls in a nested value.
		if !slices.Contains(scalarKinds, c.getKind()) {
			return newCountOutput("df.distinct()")
		}
		name := "c" + strconv.Itoa(i)
		names, hashed = append(names, name), append(hashed, name+", isnull("+name+")")
	}
	hashes := fmt.Sprintf(`df.toDF(%s).selectExpr("xxhash64(%s) as a", "hash(%[2]s) as b")`,
		joinFormatted(names, syntax.Quote), strings.Join(hashed, ", "))
	return newCountOutput(hashes + `.repartition("a").distinct()`)
}

// frameProfile is the evidence for a frame's suggestions.
type frameProfile struct {
	columns                    []columnProfile
	rowCount, distinctRowCount int
}

// profileFrame profiles all rows of the output of steps. A step seldom changes many columns, so the profile of a column
// is reused while its fingerprint is the same.
func (e evaluator) profileFrame(ctx context.Context, steps []step) (frameProfile, error) {
	var frame schema
	var columns []column
	result, err := e.fetch(ctx, steps, func(p *plan) []output {
		frame = p.schemas[len(p.schemas)-1]
		columns = filterSlice(frame.Columns, func(c column) bool {
			return (c.getKind() == textKind || isKey(c)) && len(frame.findColumns(c.Name)) == 1
		})
		return []output{newFingerprintOutput(columns)}
	})
	if err != nil {
		return frameProfile{}, err
	}
	counts := mapSlice(result.Outputs[0][0], parseCount)
	profile := frameProfile{make([]columnProfile, len(columns)), counts[0], counts[0]}
	changed, changedKeys := []*columnProfile{}, []frameKey{}
	for i, c := range columns {
		key, isCached := frameKey{}.derive(fmt.Sprint(e.handle, c, profile.rowCount, counts[i+1])), false
		if profile.columns[i], isCached = e.profiles.get(key); !isCached {
			profile.columns[i].column = c
			changed, changedKeys = append(changed, &profile.columns[i]), append(changedKeys, key)
		}
	}
	for _, add := range []func(context.Context, []step, []*columnProfile) error{e.addGroups, e.addSpellings} {
		if err := add(ctx, steps, changed); err != nil {
			return frameProfile{}, err
		}
	}
	for i, key := range changedKeys {
		e.profiles.set(key, *changed[i])
	}
	isUnique := func(p columnProfile) bool { return p.countDistinct() == profile.rowCount }
	isOrdered := len(filterSlice(frame.Columns, column.isOrdered)) == len(frame.Columns)
	if len(frame.Columns) == 0 || !isOrdered || slices.ContainsFunc(profile.columns, isUnique) {
		return profile, nil
	}
	result, err = e.fetch(ctx, steps, func(p *plan) []output {
		return []output{newDistinctRowsOutput(p.schemas[len(p.schemas)-1].Columns)}
	})
	if err == nil {
		profile.distinctRowCount = parseCount(result.Outputs[0][0][0])
	}
	return profile, err
}

// fetchProfileRows calls add for each row of the output that newOutput returns for the columns of profiles.
func (e evaluator) fetchProfileRows(
	ctx context.Context, steps []step, profiles []*columnProfile,
	newOutput func([]column) output, add func(p *columnProfile, row []*string),
) error {
	if len(profiles) == 0 {
		return nil
	}
	columns := mapSlice(profiles, func(p *columnProfile) column { return p.column })
	result, err := e.fetch(ctx, steps, func(*plan) []output { return []output{newOutput(columns)} })
	if err != nil {
		return err
	}
	for _, row := range result.Outputs[0] {
		add(profiles[parseCount(row[0])], row)
	}
	return nil
}

func (e evaluator) addGroups(ctx context.Context, steps []step, profiles []*columnProfile) error {
	return e.fetchProfileRows(ctx, steps, profiles, newGroupsOutput, func(p *columnProfile, row []*string) {
		p.groups = append(p.groups, valueGroup{
			shapes: strings.Split(*row[1], "|"), isPadded: *row[2] == "true", cases: strings.Split(*row[3], "|"),
			example: *row[5], count: parseCount(row[6]), distinctCount: parseCount(row[7]),
		})
	})
}

// addSpellings reads only the columns that every letter case would change, since no other can get that suggestion.
func (e evaluator) addSpellings(ctx context.Context, steps []step, profiles []*columnProfile) error {
	mixed := filterSlice(profiles, func(p *columnProfile) bool {
		_, changedCount := p.chooseCase()
		return changedCount > 0
	})
	return e.fetchProfileRows(ctx, steps, mixed, newSpellingsOutput, func(p *columnProfile, row []*string) {
		p.spellings = mapSlice(row[1:], formatExample)
	})
}
