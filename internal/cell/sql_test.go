package cell

import (
	"slices"
	"strings"
	"testing"
)

var sqlCases = map[string][]string{
	"select 1":                            {"select 1"},
	" select 1 ;\r\n\nselect 2;;":         {"select 1", "select 2"},
	"-- only; a comment\n/* and; this */": nil,
	"select ';', \";\", `;`; select 2":    {"select ';', \";\", `;`", "select 2"},
	`select 'it\'s;', 'a'';'; x`:          {`select 'it\'s;', 'a'';'`, "x"},
	`select r'\'; x`:                      {`select r'\'`, "x"},
	"select `a\\`; x":                     {"select `a\\`", "x"},
	"a /* b /* c; */ d; */ e; f":          {"a /* b /* c; */ d; */ e", "f"},
	"select 1 -- it's\n; x":               {"select 1 -- it's", "x"},
	"select 'open; x":                     {"select 'open; x"},
	"select '日本😀'; x":                     {"select '日本😀'", "x"},

	"select $$;$$, $a$;$$;$a$; x":     {"select $$;$$, $a$;$$;$a$", "x"},
	"select 1 -- a \\\n; b\n; x":      {"select 1 -- a \\\n; b", "x"},
	"select /*+ h */* from t; x":      {"select /*+ h */* from t", "x"},
	"select begin from t; end; x":     {"select begin from t", "end", "x"},
	"select case when a then 1 end;x": {"select case when a then 1 end", "x"},
	"begin select 1; select 2":        {"begin select 1; select 2"},

	"set p = /data/*/x; select 1":            {"set p = /data/*/x", "select 1"},
	"SET p=/*/x; select /* c */ 1":           {"SET p=/*/x", "select /* c */ 1"},
	"set p = /a/*/b; set q = /c/*/d":         {"set p = /a/*/b", "set q = /c/*/d"},
	"set owner = O'Brien; select 'a;b'":      {"set owner = O'Brien", "select 'a;b'"},
	"set options = -Xss1m --add-opens=a; x":  {"set options = -Xss1m --add-opens=a", "x"},
	"set a = `b;c`; set d = 'e;f'":           {"set a = `b;c`", "set d = 'e;f'"},
	"set a = 1 -- b; c\n; set /* ; */ d":     {"set a = 1 -- b; c", "set /* ; */ d"},
	"set var = /a/*; set var.b = /a/*; x":    {"set var = /a/*", "set var.b = /a/*", "x"},
	"set variable a = 'b'||';'; x":           {"set variable a = 'b'||';'", "x"},
	"reset a/*; add jar /b/*.jar; list jar;": {"reset a/*", "add jar /b/*.jar", "list jar"},
	"add file /a--b; refresh /c/*; x":        {"add file /a--b", "refresh /c/*", "x"},
}

// Each script is followed by another statement, so a block that closes early or late fails the test.
var scripts = []string{
	"begin end",
	"BEGIN NOT ATOMIC END",
	"begin declare x int default 1; set x = x + 1; select x; end",
	"begin begin begin end; select 1; end; a: begin select 2; end a; end",
	"begin `my label` : begin select 1; end `my label`; b :begin end; c/**/:/**/loop leave c; end loop; end",
	"begin loop: begin select 1; end loop; end: begin end; if: while true do leave if; end while if; end",
	"begin if a then begin select 1; end; elseif b then begin end; else begin end; end if; end",
	"begin if a then if b then select 1; end if; else if c then select 2; end if; end if; end",
	"begin case when a then begin end; when b then select 1; else loop leave x; end loop; end case; end",
	"begin case x when 1 then begin select 1; end; end case; end",
	"begin case case when a then 1 end when 1 then begin end; end case; end",
	"begin if case when end > 1 then end else begin end > 0 then begin end; end if; end",
	"begin identifier('a'): while x do begin end; end while identifier('a'); end",
	"begin if x then if d = date then begin end; end if; end if; end",
	"begin while do < t.do do begin end; end while; repeat begin end; until x > 1 end repeat; end",
	"begin for r as select case when a then 1 end as do from t do begin end; end for; end",
	"begin for (select 1) do if (a) then begin end; end if; end for; end",
	"begin select begin, end, case when a then begin else end end as end from t; select 1 end; end",
	"begin select if(a, b, c); drop table if exists t; select repeat('a', 2); end",
	"begin declare exit handler for sqlexception begin select 1; end; select 1/0; end",
	"begin declare continue handler for not found, sqlstate value '1', sqlstate '2', a.b h: begin end h; end",
	"begin declare exit handler for divide_by_zero select begin from t; declare begin int; end",
	"begin -- end;\n/* end; */ select 'end;', $$; end;$$; set x = 'a'||';end'; end",
	"begin declare c cursor for select :id; open c using 1 as id; end",
}

func formatStatements(text string) []string {
	var formatted []string
	for _, statement := range SplitSQL(text) {
		joined := statement.Parts[0]
		for i, name := range statement.Names {
			joined += "<" + name + ">" + statement.Parts[i+1]
		}
		formatted = append(formatted, joined)
	}
	return formatted
}

func TestSplitSQL(t *testing.T) {
	t.Parallel()
	for text, expected := range sqlCases {
		if got := formatStatements(text); !slices.Equal(got, expected) {
			t.Errorf("%q: got %q, expected %q", text, got, expected)
		}
	}
}

func TestSplitSQLKeepsScriptsIntact(t *testing.T) {
	t.Parallel()
	for _, script := range scripts {
		expected := []string{"select 0", script, "select 1"}
		if got := formatStatements(strings.Join(expected, ";\n")); !slices.Equal(got, expected) {
			t.Errorf("%q: got %q", script, got)
		}
	}
}

func TestSplitSQLFindsMarkers(t *testing.T) {
	t.Parallel()
	toSQL := strings.NewReplacer("‹", ":", "›", "")
	toExpected := strings.NewReplacer("‹", "<", "›", ">")
	for _, marked := range []string{
		"select ‹größe›,-‹n› from t where a > ‹n› and b in (‹ids›) and not ‹flag› limit ‹n›",
		"select‹a›, case ‹b› when ‹c› then ‹d› else ‹e› end, interval ‹n› day, trim(both ‹c› from ‹s›)",
		"select ':n', `:n`, $$:n$$, r':n' /* :n */ -- :n",
		"select x::int, ‹v›::int, x :: int, '1'::int",
		"select v:a.b, f(x):y, a[0]:y, `v`:y, v:['a'], v: a, t.values:a, date:year, x :a",
		"select v :a, t.v :b, f(x) :c, `v` :d from t where v :e = ‹x› + v :f * v :g",
		"alter table t add column a array<int> default ‹d›, b map<int, int> comment ‹c›",
		"select ${env:HOME}, ${t}:field, '${a}' from ${hivevar:table} where a = ‹x›",
		"cast(‹v› as struct<a :array<int>, b :int>) > ‹n›",
		"create table t (a int default ‹d›) options (path ‹p›, `k` ‹v›) comment ‹c› location ‹l›",
		"select /*+ repartition(‹n›) */* from identifier(‹t›) tablesample (bucket ‹a› out of ‹b›)",
		"from t |> where ‹flag› |> extend ‹a› as a |> set b = v:b |> limit ‹n› offset ‹m› |> offset ‹m›",
		"begin if ‹begin› > 0 then select ‹begin›, ‹end›; end if; while ‹loop› do x :begin end; end while; end",
		"begin declare c cursor for select ‹a›; declare d cursor for select :b; open c; open d using 1 as b; end",
		"set spark.master = spark://host:port/:x",
		"set spark.sql.shuffle.partitions=‹n›",
		"set var x = 1+‹n›",
		"add jar ivy://group:module:1",
	} {
		text, expected := toSQL.Replace(marked), []string{toExpected.Replace(marked)}
		if got := formatStatements(text); !slices.Equal(got, expected) {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}

func TestSplitSQLCountsLines(t *testing.T) {
	t.Parallel()
	var got [][2]int
	for _, statement := range SplitSQL("\nselect 1; select\n2; -- two\n\n/* three */\nselect '\n';\n;\nselect 4") {
		got = append(got, [2]int{statement.Line, statement.KeywordLine})
	}
	if expected := [][2]int{{1, 1}, {1, 1}, {2, 5}, {8, 8}}; !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestSplitSQLClassifiesResults(t *testing.T) {
	t.Parallel()
	type result struct{ isText, returnsRows bool }
	for text, expected := range map[string]result{
		"/* why */ EXPLAIN formatted select 1":   {true, true},
		"show create table t":                    {true, true},
		"describe extended t as json":            {true, true},
		"begin select 1; explain select 2; end":  {true, true},
		"begin explain select 1; select 2; end":  {false, true},
		"begin if a then explain x; end if; end": {false, true},
		"select 'x' as plan, 1 as json":          {false, true},
		"(select 1)":                             {false, true},
		"show tables":                            {false, true},
		"insert into t select 1":                 {false, false},
	} {
		statement := SplitSQL(text)[0]
		if got := (result{statement.IsText, statement.ReturnsRows()}); got != expected {
			t.Errorf("%q: got %+v, expected %+v", text, got, expected)
		}
	}
}

func FuzzSplitSQL(f *testing.F) {
	for text := range sqlCases {
		f.Add(text)
	}
	for _, script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rest := text
		for _, statement := range SplitSQL(text) {
			_, after, found := strings.Cut(rest, statement.String())
			rest = after
			if !found {
				t.Fatalf("%q is not in the text, or is out of order", statement)
			}
			again := SplitSQL(statement.String())
			if len(again) != 1 || !slices.Equal(again[0].Names, statement.Names) {
				t.Fatalf("%q splits again, into %q", statement, again)
			}
		}
	})
}
