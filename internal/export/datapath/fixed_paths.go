package datapath

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"synapsekernel/internal/export/parameters"
	"synapsekernel/internal/export/program"
	"synapsekernel/internal/export/validation"
	"synapsekernel/internal/export/values"
	"synapsekernel/internal/python/syntax"
)

var (
	tokenPattern = regexp.MustCompile(`[^\s"'\x60<>|;&=(),]+`)
	// The paths in another engine's SQL, and those in Spark's that SQLPathPattern does not capture.
	quotedText   = regexp.MustCompile(`'[^']*'`)
	otherSQLPath = regexp.MustCompile(`(?i),\s*(parquet|csv|json|orc|text|avro|delta)\.\x60[^\x60]*|` +
		`(inpath\s*|read_files\s*\(\s*)'[^']*`)
	textCalls = program.NewSet("print display lit isin contains like startswith endswith split debug info warning")
	// The default of such a path already reaches the job in another form.
	rewrittenScheme = regexp.MustCompile(`^(azureml|file):`)
	fileVerb        = regexp.MustCompile(`(?i)read|load|save|write|open|dump|export|scan|execute|connect|` +
		`^(to|from)_|^(create(External)?Table|convertToDelta)$`)
	// A function of these libraries takes a path only if its name has a fileVerb.
	inMemoryLibrary = regexp.MustCompile(`^(pyspark|pandas|numpy|sklearn|matplotlib|seaborn|pathlib|logging|re|json|` +
		`sys|os\.(path|environ|getenv)|notebook_helpers\.(display|exit_notebook))\b`)
)

// FixedUse is a use of a location's Key that ignores the location's argument, so the job accepts no other path.
type FixedUse struct {
	At program.Location
	// Parameter, if set, supplies the path, so the use is of Key only while the parameter has its default.
	Parameter *parameters.Parameter
}

// fixedMarker sets Location.Fixed.
type fixedMarker struct {
	*finder
	below map[string][]*Location // by each ancestor of their keys
}

// markFixedLocations finds where a location is named and export cannot map the path: in a shell command, in a call
// that it does not know, in one of the user's modules, in a literal that it cannot follow, or by another spelling.
func (f *finder) markFixedLocations(locations []*Location, uses []*use) {
	marker, isMapped := fixedMarker{f, map[string][]*Location{}}, map[*syntax.Node]bool{}
	for _, location := range locations {
		for _, ancestor := range listAncestors(location.Key) {
			if location.Parameter == nil && ancestor != "" {
				marker.below[ancestor] = append(marker.below[ancestor], location)
			}
		}
	}
	for _, current := range uses {
		isMapped[current.node] = current.node.HasSpan() && !current.isSQL
		relativeKey, isInside := strings.CutPrefix(current.key, normalizePath(string(f.Notebook.Directory))+"/")
		fixed := &FixedUse{At: f.Code.StepOf(current.node).At}
		if isInside && marker.mark(relativeKey, fixed) {
			marker.mark(current.key, fixed)
		}
	}
	for _, code := range []*program.Program{f.Code, f.Bundle.Code} {
		scanner := newFinder(validation.Input{Code: code}, slices.Collect(maps.Values(f.parameterOf)), nil)
		scanner.paths.Expand = func(node *syntax.Node) ([]*syntax.Node, []values.Part) {
			if node.Is("Dict") {
				return node.List("values"), nil
			}
			return scanner.expandPath(node)
		}
		for step, node := range code.Nodes("Call", "Str") {
			var text string
			if node.Is("Call") {
				text = scanner.joinUnmappedPaths(node, isMapped)
			} else if f.isUnfollowedPath(node) {
				text = node.Text
			}
			for _, token := range tokenPattern.FindAllString(text, -1) {
				found := &use{text: token}
				scanner.substituteParameter(found)
				marker.mark(found.findKey(), &FixedUse{step.Locate(node), found.parameter})
			}
		}
	}
}

// mark applies fixed to the locations that overlap key, and reports whether there are any.
func (m fixedMarker) mark(key string, fixed *FixedUse) (isFound bool) {
	for _, location := range append(m.below[key], m.findLocation(key, false), m.findLocation(key, true)) {
		if location == nil || rewrittenScheme.MatchString(location.Key) {
			continue
		}
		isFound = true
		if location.Fixed == nil || location.Fixed.Parameter != nil && fixed.Parameter == nil {
			location.Fixed = fixed
		}
	}
	if fixed.Parameter == nil {
		delete(m.below, key) // Each location is visited once, which keeps this linear.
	}
	return isFound
}

// isUnfollowedPath reports whether a string is spelled like a path, reaches no sink, and is not compared or printed.
func (f *finder) isUnfollowedPath(text *syntax.Node) bool {
	for node := text; node != nil; node = node.Parent {
		if f.paths.Results[node] != nil || f.paths.Parameters[node] != "" || node.Is("Compare", "JoinedStr") {
			return false
		}
	}
	isPath := strings.Contains(text.Text, "/") || extensionPattern.MatchString(text.Text)
	return isPath && !strings.ContainsAny(text.Text, " \n") && !textCalls[text.Inside("Call").Callee()]
}

// joinUnmappedPaths returns the partial values that call may use as paths, other than those in isMapped.
func (f *finder) joinUnmappedPaths(call *syntax.Node, isMapped map[*syntax.Node]bool) string {
	var arguments []*syntax.Node
	for _, found := range f.findSinks(call) {
		arguments = append(arguments, found.node)
	}
	if f.getDirection(call) != Mentions {
		arguments = append(arguments, call.Argument(-1, "")) // As in options(**options).
	} else if arguments == nil && f.mayOpenFiles(call) {
		arguments = append(call.List("args"), call.Receiver())
		for _, keyword := range call.List("keywords") {
			arguments = append(arguments, keyword.Get("value"))
		}
		if strings.HasSuffix(call.Callee(), "_shell") {
			for _, reference := range stringReference.FindAllString(call.StringContent(), -1) {
				variable := f.Code.StepOf(call).Side.Global(reference[1:])
				arguments = append(arguments, values.ListBoundValues(f.Code, f.Code.Bindings[variable])...)
			}
		}
	}
	var texts []string
	for _, argument := range arguments {
		if !isMapped[argument] {
			texts = append(texts, f.paths.EvaluateAll(argument)...)
		}
	}
	text := strings.Join(texts, " ")
	switch name := call.Callee(); {
	case name == "sql" && f.Code.QualifiedName(call) != "" || name == "execute":
		texts = quotedText.FindAllString(text, -1)
	case name == "sql" || name == program.Symbol("run_sql"):
		texts = otherSQLPath.FindAllString(text, -1)
		for _, found := range listSQLUses(sink{}, text) {
			if _, isKnown := isMapped[arguments[0]]; !isKnown || !arguments[0].HasSpan() {
				texts = append(texts, found.text)
			}
		}
	}
	return strings.Join(texts, " ")
}

// mayOpenFiles reports whether a call that is no sink may take a path all the same.
func (f *finder) mayOpenFiles(call *syntax.Node) bool {
	name, qualifiedName := strings.TrimPrefix(call.Callee(), program.SymbolPrefix), f.Code.QualifiedName(call)
	links := f.listLinks(cmp.Or(call.Receiver(), call))
	isFile := func(link *syntax.Node) bool { return link.Callee() == "open" }
	isDefinition := func(binding program.Reference) bool {
		return binding.Node != nil && binding.Parent.Is("FunctionDef")
	}
	switch first := call.Argument(0); {
	case strings.HasPrefix(qualifiedName, "pyspark.sql.functions"):
		return false
	case (name == "rename" || name == "replace") && slices.ContainsFunc(links, isPathObject),
		name == "map" && first.Is("Name", "Attribute") && fileVerb.MatchString(first.Text):
		return true
	case qualifiedName != "":
		return !inMemoryLibrary.MatchString(qualifiedName) || fileVerb.MatchString(name)
	case call.Receiver() == nil: // The calls in the notebook's own functions are checked there.
		return fileVerb.MatchString(name) &&
			!slices.ContainsFunc(f.Code.Bindings[f.Code.VariableOf(call.Get("func"))], isDefinition)
	}
	return (fileVerb.MatchString(name) || sparkFormats[name] || strings.Contains(call.Dotted(), "._jvm.")) &&
		!slices.ContainsFunc(links, isFile)
}
