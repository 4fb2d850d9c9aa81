"""Short sequences of cells whose result depends on something that export could drop, rewrite or share.

In their text, VAR and ALT stand for variable names, NUM for a number, and UID for a unique suffix.
Each scenario ends in a Spark cell, since a job may omit local cells that follow the last one.
"""

import ast
import contextlib
import copy
import io
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent


@dataclass(frozen=True)
class Cell:
    source: str
    is_spark: bool = False
    pushed: str = ""
    pulled: str = ""
    language: str = ""


@dataclass
class Scenario:
    cells: list
    files: dict = field(default_factory=dict)
    defaults: dict = field(default_factory=dict)
    overrides: dict = field(default_factory=dict)

    def substitute(self, substitutions):
        def apply(value):
            if isinstance(value, dict):
                return {apply(key): apply(item) for key, item in value.items()}
            if isinstance(value, str):
                return re.sub("|".join(substitutions), lambda match: substitutions[match[0]], value)
            return value

        cells = [Cell(**apply(vars(cell))) for cell in self.cells]
        return Scenario(cells, apply(self.files), apply(self.defaults), apply(self.overrides))


def create_spark_cell(source, **options):
    return Cell(source, is_spark=True, **options)


def create_report(expression, **options):
    return create_spark_cell(f'print("result", repr({expression}))', **options)


def create_local_report(expression):
    return [Cell(f"ALT = {expression}"), create_report("ALT", pushed="ALT")]


# Each entry is the setup, the statements that change the state, and an expression that reads it.
OBJECT_STATES = [
    (
        "import bisect, heapq, operator\nVAR = [9, 1, NUM]",
        [
            *["VAR.sort()", "VAR.pop()", "VAR.append(NUM)", "VAR += [NUM]", "VAR[0] = NUM + 10", "del VAR[0]"],
            *["heapq.heapify(VAR)", "bisect.insort(VAR, 5)", "operator.iadd(VAR, [7])", "list.reverse(VAR)"],
            *["getattr(VAR, 'clear')()", "list(map(VAR.append, 'ab'))", "sorted([1], key=VAR.append)"],
        ],
        "VAR",
    ),
    ("VAR = {'k': [1]}", ["VAR['k'].append(NUM)", "VAR.setdefault('j', NUM)", "VAR.get('k').pop()"], "VAR"),
    (
        "VAR = iter(range(NUM, NUM + 4))",
        ["next(VAR)", "list(VAR)", "sum(VAR)", "max(VAR)", "NUM + 1 in VAR", "[*VAR]", "[x for x in VAR]"],
        "list(VAR)",
    ),
    ("VAR = (x * 2 for x in range(NUM))", ["sorted(VAR)", "print(*VAR)", "len(tuple(VAR))"], "list(VAR)"),
    ("import collections\nVAR = collections.defaultdict(int)", ["VAR['k']", "VAR['k'] > 0"], "dict(VAR)"),
    ("import io\nVAR = io.StringIO('a\\nb\\n')", ["VAR.readline()", "print(NUM, file=VAR)"], "VAR.read()"),
    (
        "class Ids_UID:\n    last = 0\n\n    @property\n    def next(self):\n        Ids_UID.last += 1\n"
        "        return self.last\n\n    def head(self):\n        return self.next\n\nVAR = Ids_UID()",
        ["VAR.next", "VAR.head()", "Ids_UID().head()", "type(VAR).last = NUM"],
        "VAR.next",
    ),
    (
        "VAR = []\nsteps_UID = [lambda: VAR.append(NUM)]",
        ["for step in steps_UID:\n    step()", "steps_UID[0]()", "[step() for step in steps_UID]"],
        "VAR",
    ),
    ("def add_UID(x, seen=[]):\n    seen.append(x)\n    return list(seen)", ["add_UID(NUM)"], "add_UID(0)"),
    (
        "VAR = []\ndef register_UID(function):\n    VAR.append(function.__name__)",
        ["@register_UID\ndef first():\n    pass", "def second(x=register_UID(len)):\n    pass"],
        "VAR",
    ),
    (
        "VAR = 1\ndef show_UID():\n    global VAR\n    VAR += NUM",
        ["show_UID()", "globals()['VAR'] = NUM", "exec('VAR = NUM', globals())", "globals().update(VAR=NUM)"],
        "VAR",
    ),
]
MODULE_STATES = [
    (
        "import random\nfrom random import seed\nrandom.seed(1)",
        ["random.seed(NUM)", "seed(NUM)", "random.random()", "random.shuffle([1, 2, 3])"],
        "random.random()",
    ),
    (
        "import os",
        ["os.environ['MODE_UID'] = 'NUM'", "os.environ.setdefault('MODE_UID', 'NUM')"],
        "os.getenv('MODE_UID')",
    ),
    (
        "from decimal import Context, Decimal, getcontext, setcontext",
        ["getcontext().prec = NUM", "setcontext(Context(prec=NUM))"],
        "str(Decimal(1) / 7)",
    ),
    (
        "import settings_UID",
        ["settings_UID.CODES.append('JP')", "settings_UID.RATE = NUM", "settings_UID.configure(NUM)"],
        "[settings_UID.CODES, settings_UID.RATE]",
    ),
    ("from settings_UID import CODES as VAR, extend", ["VAR.append('JP')", "extend('JP')"], "VAR"),
    (
        "import logging",
        ["logging.getLogger('log_UID').setLevel(NUM)"],
        "logging.getLogger('log_UID').level",
    ),
    ("import builtins", ["builtins.flag_UID = NUM"], "getattr(builtins, 'flag_UID', None)"),
]
LIBRARY_STATES = [
    (
        "import numpy as np\nVAR = np.array([3.0, np.nan, 1.0])",
        ["np.nan_to_num(VAR, copy=False)", "np.add(VAR, NUM, out=VAR)", "VAR[:2].fill(NUM)", "VAR.sort()"],
        "str(VAR.tolist())",
    ),
    (
        "import numpy as np\nnp.random.seed(1)",
        ["np.random.seed(NUM)", "np.random.rand(2)"],
        "float(np.random.rand())",
    ),
    (
        "import pandas as pd\nVAR = pd.DataFrame({'a': [2.0, None, 1.0], 'b': [1, 2, 3]})",
        ["VAR.dropna(inplace=True)", "VAR.pop('b')", "VAR.insert(0, 'c', NUM)", "VAR.pipe(lambda x: x.pop('a'))"],
        "VAR.to_csv()",
    ),
]
SETTINGS_MODULE = """CODES = ["US"]
RATE = 1

def configure(rate):
    global RATE
    RATE = rate

def extend(code):
    CODES.append(code)
"""
EXPRESSION_FORMS = ["print({})", "display({})", "repr({})", "{};", "_ = {}", "assert [{}]", "'%s' % [{}]", "str({})"]
STATEMENT_FORMS = [
    "if NUM:\n{}",
    "for _ in range(1):\n{}",
    "try:\n{}\nexcept KeyError:\n    pass",
    "with open(__import__('os').devnull):\n{}",
]


def vary_statement(generator, statement):
    """Returns cell sources with the effect of `statement`, in a form that may look harmless."""
    is_expression = isinstance(ast.parse(statement).body[0], ast.Expr)
    forms = [[statement], [generator.choice(STATEMENT_FORMS).format(indent(statement, "    "))]]
    if is_expression:
        forms += [
            [generator.choice(EXPRESSION_FORMS).format(statement)],
            [f"def preview_UID():\n    return {statement}", "preview_UID()"],
            [f"%time {statement}"],
        ]
    if re.match(r"VAR[.\[]", statement) and statement.count("VAR") == 1:
        forms += [
            ["alias_UID = VAR", statement.replace("VAR", "alias_UID")],
            ["box_UID = {'item': VAR}", statement.replace("VAR", "box_UID['item']")],
        ]
    return generator.choice(forms)


def create_state_change(generator, states):
    """Sets up state locally or on both sides, changes it on one side, and reads it wherever it exists."""
    setup, statements, expression = generator.choice(states)
    is_on_both_sides = generator.random() < 0.4
    cells = [Cell(setup), *[create_spark_cell(setup)] * is_on_both_sides]
    is_spark = is_on_both_sides and generator.random() < 0.5
    cells += [Cell(source, is_spark) for source in vary_statement(generator, generator.choice(statements))]
    cells += create_local_report(expression) + [create_report(expression)] * is_on_both_sides
    return Scenario(cells, {"settings_UID.py": SETTINGS_MODULE} if "settings_UID" in setup else {})


def create_object_change(generator):
    return create_state_change(generator, OBJECT_STATES)


def create_module_change(generator):
    return create_state_change(generator, MODULE_STATES)


def create_library_change(generator):
    return create_state_change(generator, LIBRARY_STATES)


def create_name_lookup(generator):
    """Gives one name a value on each side, and looks it up indirectly."""
    lookup = generator.choice(
        [
            *["eval('VAR')", "f'{VAR=}'", "globals()['VAR']", "locals()['VAR']", "vars().get('VAR')"],
            *["'{VAR}'.format(**globals())", "'%(VAR)s' % globals()", "(lambda: VAR)()", "[VAR for _ in 'a']"],
            *["__import__('__main__').VAR", "eval('VAR'.strip())", "'only_UID' in globals()"],
        ]
    )
    cells = [Cell("VAR = 'local'"), create_spark_cell("VAR = 'spark'")]
    generator.shuffle(cells)
    cells.append(Cell("only_UID = 1", is_spark=generator.random() < 0.5))
    spark_reports = [create_report(lookup)] if "__main__" not in lookup else []
    return Scenario([*cells, *create_local_report(lookup), *spark_reports])


def create_definition_names(generator):
    """Defines a function or class of one name on each side. Its name is also data."""
    definition, expression = generator.choice(
        [
            ("def VAR():\n    return {}", "[VAR(), VAR.__name__]"),
            ("import dataclasses\n@dataclasses.dataclass\nclass VAR:\n    x: int = {}", "repr(VAR())"),
            ("import enum\nclass VAR(enum.Enum):\n    A = {}", "[str(VAR.A), VAR.A.value]"),
        ]
    )
    cells = [Cell(definition.format(1)), create_spark_cell(definition.format(2))]
    return Scenario([*cells, *create_local_report(expression), create_report(expression)])


GUARDS = [
    "assert len(VAR) == 10, 'guard'",
    "if len(VAR) != 10:\n    raise ValueError('guard')",
    "import sys\nif len(VAR) != 10:\n    sys.exit('guard')",
    "def check_UID(text):\n    assert len(text) == 10, 'guard'\n---\ncheck_UID(VAR)",
    "ALT = len(VAR)\n---\nassert ALT == 10, 'guard'",
    "from checks_UID import check\ncheck(VAR)",
    "import datetime\ndatetime.date.fromisoformat(VAR or 'guard')",
    "import datetime\nprint(datetime.datetime.strptime(VAR or 'guard', '%Y-%m-%d'))",
    "import os\nos.stat('sales.csv' if VAR else 'guard')",
]
DAILY_WRITE = """import os, shutil
shutil.rmtree(f"out/{VAR}", ignore_errors=True)
os.makedirs(f"out/{VAR}")
with open(f"out/{VAR}/result.txt", "w") as file:
    file.write("new")"""


def create_guard(generator):
    """An empty parameter must stop the notebook before it replaces out/."""
    guard = generator.choice(GUARDS)
    cells = [Cell(source) for source in guard.split("\n---\n")]
    files = {"checks_UID.py": "def check(text):\n    assert text, 'guard'\n"} if "checks_UID" in guard else {}
    overrides = generator.choice([{}, {"VAR": ""}, {"VAR": ""}, {"VAR": "2025-06-07"}])
    return Scenario([*cells, create_spark_cell(DAILY_WRITE, pushed="VAR")], files, {"VAR": "2024-01-02"}, overrides)


def create_pulled_value(generator):
    """A value makes a round trip, and the local side checks or changes its copy."""
    statement = generator.choice(
        ["assert VAR[0] > 25, 'guard'", "VAR.append(0)", "VAR = [len(VAR)]", "print(VAR)", "VAR.clear()"]
    )
    cells = [create_spark_cell("VAR = [NUM]", pulled="VAR"), Cell(statement), create_report("VAR")]
    return Scenario([*cells, create_spark_cell("VAR.append(1)"), *create_local_report("VAR")])


def create_parameter(generator):
    default, override, expression = generator.choice(
        [
            (3, 5, "VAR * 2"),
            (0.5, -1.5, "VAR + 1"),
            (True, False, "not VAR"),
            ("a b", "007", "VAR + '!'"),
            ("sales.csv", "other.csv", "VAR.upper()"),
            (["a"], ["b", "c"], "VAR + ['z']"),
        ]
    )
    cells = generator.choice(
        [
            create_local_report(expression),
            [create_report(expression, pushed="VAR")],
            [Cell(f"VAR = {expression}"), create_report("VAR", pushed="VAR")],
            [Cell(f"def derive_UID():\n    return {expression}"), *create_local_report("derive_UID()")],
        ]
    )
    return Scenario(cells, defaults={"VAR": default}, overrides=generator.choice([{}, {"VAR": override}]))


PYTHON_READERS = [
    "open({}).read()",
    "pathlib.Path({}).read_text()",
    "list(csv.reader(open({})))",
    "os.path.getsize({})",
]
SLOW_READERS = [
    "pd.read_csv({}).to_csv()",
    "[row[0] for row in spark.read.text({}).collect()]",
    "[row[1] for row in spark.read.schema('file string, amount string').csv({}).where(F.col('file') == VAR).collect()]",
]
PATH_IMPORTS = "import csv, glob, os, pathlib, shutil\nimport pandas as pd\nfrom pyspark.sql import functions as F"
DATA_USES = [
    *["VAR", "VAR.split('.')", "VAR == 'sales.csv'", "len(VAR)", "os.path.dirname(VAR)", "f'from {VAR}'"],
    *["{'sales.csv': 1, 'costs.csv': 2}.get(VAR)", "'sales.csv' in ['costs.csv', VAR]", "os.path.isabs(VAR)"],
]
PATH_WRITERS = [
    "with open({}, 'w') as file:\n    file.write('NUM')",
    "pathlib.Path({}).write_text('NUM')",
    "shutil.copy('costs.csv', {})",
    "pd.DataFrame([NUM]).to_csv({})",
]
SPARK_WRITER = "spark.range(NUM, NUM + 2, 1, 1).write.mode('overwrite').csv({})"
DERIVED_PATHS = [
    "os.path.join('clean_UID', VAR)",
    "f'clean_UID/{VAR}'",
    "'clean_UID/' + VAR",
    "VAR + '.UID.bak'",
    "VAR.replace('.csv', '_UID.txt')",
    "f'{os.path.basename(VAR)[:-4]}_UID'",
    "str(pathlib.Path('clean_UID') / VAR)",
]


def create_path_as_data(generator):
    """A path is read, and is also used as a value or to derive the path of an output."""
    path, other_path = generator.choice([("sales.csv", "costs.csv"), ("data/north.csv", "data/south.csv")])
    reader = generator.choice(SLOW_READERS if generator.random() < 0.2 else PYTHON_READERS).format("VAR")
    body = f'print("result", {reader}, {generator.choice(DATA_USES)})'
    if generator.random() < 0.6:
        writer = SPARK_WRITER if generator.random() < 0.1 else generator.choice(PATH_WRITERS)
        body += "\nos.makedirs('clean_UID/data', exist_ok=True)\n" + writer.format(generator.choice(DERIVED_PATHS))
    nested_body = indent(body, "    ")
    body_with_literals = re.sub(r"(f'[^']*')|VAR", lambda match: match[1] or repr(path), body)
    parameter = {"defaults": {"VAR": path}, "overrides": generator.choice([{}, {"VAR": other_path}])}
    cells, options = generator.choice(
        [
            ([create_spark_cell(f"VAR = {path!r}"), create_spark_cell(body)], {}),
            ([Cell(f"VAR = {path!r}"), create_spark_cell(body, pushed="VAR")], {}),
            ([create_spark_cell(body, pushed="VAR")], parameter),
            ([create_spark_cell(f"for VAR in {[path, other_path]}:\n{nested_body}")], {}),
            ([create_spark_cell(f"for VAR in sorted(glob.glob('data/*h.csv')):\n{nested_body}")], {}),
            ([create_spark_cell(f"def load_UID(VAR):\n{nested_body}"), create_spark_cell(f"load_UID({path!r})")], {}),
            ([create_spark_cell(f"ALT = {{'in': {path!r}}}\nVAR = ALT['in']\n{body}"), create_report("ALT")], {}),
            ([create_spark_cell(f"VAR = {path!r}\n{body_with_literals}")], {}),
        ]
    )
    return Scenario([create_spark_cell(PATH_IMPORTS), *cells], **options)


def create_written_file(generator):
    """One side writes a file that the other reads."""
    writer = generator.choice(
        [
            "with open('note_UID.txt', 'w') as file:\n    file.write('NUM')",
            "import pathlib\npathlib.Path('note_UID.txt').write_text('NUM')",
            "import shutil\nshutil.copy('costs.csv', 'note_UID.txt')",
            "import json\nVAR = 'note_UID.txt'\nwith open(VAR, 'w') as file:\n    json.dump([NUM], file)",
            "with open('note_UID.txt', 'a') as file:\n    print(NUM, file=file)",
            "import subprocess\nsubprocess.run('echo NUM > note_UID.txt', shell=True)",
            "!echo NUM > note_UID.txt",
            "%%writefile note_UID.txt\nNUM",
        ]
    )
    expression = "open('note_UID.txt').read()"
    if "%%" in writer or generator.random() < 0.7:
        cells = [Cell(writer), create_report(expression)]
    else:
        cells = [create_spark_cell(writer), *create_local_report(expression)]
    return Scenario(cells, generator.choice([{}, {"note_UID.txt": "stale\n"}]))


def create_added_module(generator):
    """A module that the notebook writes or finds is used on Spark."""
    module, cells = "def scale(x):\n    return x * NUM", []
    files = {"helpers_UID.py": module}
    if generator.random() < 0.6:
        cells = [Cell(f"%%writefile helpers_UID.py\n{module}")]
        files = generator.choice([{}, {"helpers_UID.py": "def scale(x):\n    return 'stale'"}])
    cells += [Cell("%synapse add helpers_UID.py"), create_spark_cell("import helpers_UID")]
    return Scenario([*cells, create_report("helpers_UID.scale(2)")], files)


def create_sql_query(generator):
    """A parameter reaches a SQL cell as a marker, or a pull as its limit."""
    query = create_spark_cell("select id from range(0, 9, 1, 1) where id < :VAR", language="sql", pushed="VAR")
    cells = generator.choice(
        [
            [replace(query, pulled="ALT")],
            [create_spark_cell("ALT = spark.range(0, 9, 1, 1)"), Cell("%synapse pull ALT --limit $VAR")],
        ]
    )
    cells += create_local_report("ALT['id'].tolist()")
    return Scenario(cells, defaults={"VAR": 2}, overrides=generator.choice([{}, {"VAR": 4}]))


def load_templates():
    """Returns the scenarios of testdata/scenarios.txt, whose first lines describe the format."""
    scenarios = []
    for paragraph in (Path(__file__).parent / "testdata" / "scenarios.txt").read_text().split("\n\n")[1:]:
        scenario = Scenario([])
        for kind, option, text in re.findall(r"(?m)^(\w+)(?: (\S+))?: ?(.*(?:\n  .*)*)", paragraph):
            source = text.replace("\n  ", "\n")
            if kind == "file":
                scenario.files[option] = source
            elif kind == "parameter":
                scenario.defaults[option], scenario.overrides[option] = ast.literal_eval(source)
            elif kind == "push":
                scenario.cells += create_local_report(source)
            else:
                create_cell = {"local": Cell, "spark": create_spark_cell, "report": create_report}[kind]
                scenario.cells.append(create_cell(source, pushed=option))
        scenarios.append(scenario)
    return scenarios


TEMPLATES = load_templates()


def create_from_template(generator):
    scenario = generator.choice(TEMPLATES)
    return replace(scenario, overrides=generator.choice([{}, scenario.overrides]))


RANDOM_STATEMENTS = [
    *["{x} = {n}", "{x} = [{n}]", "{x} = [[{n}]]", "{x} = {{'k': [{n}]}}"] * 2,
    *["{x} = {y}", "{x} = [{y}, {z}]", "{x} = {y}[0]", "{x} = {y}['k']", "{x} = list({y})", "{x} = {y}.pop()"],
    *["{x} = {y} + {z}", "{x} = max({n}, 50)", "{x} = f'{{{y}}}'", "{x}, {y} = {y}, {x}", "{x} = {y} = []"],
    *["{x} += {y}", "{x} += [{n}]", "{x}.append({n})", "{x}[0] = {n}", "{x}[0].append({n})", "del {x}"],
    *["{x}.get('k').append({n})", "({x} := {n})", "print({x})", "{x}", "len({x})"],
    "if {n} % 2:\n    {x} = {n}",
    "for {x} in list({y}):\n    {z} = {x}",
    "for item in {x}:\n    item.append({n})",
    "[item.append({n}) for item in {x}];",
    "def f_UID(item={y}):\n    item.append({n})",
    "def f_UID():\n    return {y}",
    "def f_UID():\n    {y}.append({n})",
    "def f_UID():\n    global {y}\n    {y} = {n}",
    "def g_UID(item):\n    item.append({n})",
    "def g_UID(item):\n    return f_UID()",
    "f_UID = lambda: [{y}]",
    "f_UID = {y}.pop",
    "class Box_UID:\n    item = {y}",
    "Box_UID.item.append({n})",
    *["f_UID()", "{x} = f_UID()", "g_UID({x})"] * 2,
]


def transfer_value(value):
    """Returns a copy. It rejects a value whose internal aliasing a transfer would not preserve."""
    identities, pending = set(), [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list | dict):
            if id(item) in identities:
                raise ValueError("the value contains one container twice")
            identities.add(id(item))
            pending += item.values() if isinstance(item, dict) else item
    return copy.deepcopy(value)


def is_valid_program(cells):
    """Simulates the two namespaces, only to discard cells that raise an error."""
    local, spark = {}, {}
    try:
        for cell in cells:
            spark.update({name: transfer_value(local[name]) for name in cell.pushed.split()})
            with contextlib.redirect_stdout(io.StringIO()):
                exec(cell.source, spark if cell.is_spark else local)
            local.update({name: transfer_value(spark[name]) for name in cell.pulled.split()})
    except Exception:
        return False
    return True


def create_random_program(generator):
    """Random statements on three names that both sides use."""
    names = ["VAR", "ALT", "c_UID"]
    cells = []
    while len(cells) < 10:
        x, y, z = generator.choices(names, k=3)
        source = generator.choice(RANDOM_STATEMENTS).format(x=x, y=y, z=z, n=generator.randrange(100))
        cell = Cell(source)
        if generator.random() < 0.4 or len(cells) == 9:
            pushed, pulled = generator.choice(["", *names]), generator.choice(["", "", "", *names])
            source = f"print('result', {pushed or 0})\n{source}\nprint('result', {z})"
            cell = create_spark_cell(source, pushed=pushed, pulled=pulled)
        if is_valid_program([*cells, cell]):
            cells.append(cell)
    return Scenario(cells)


# The weights keep Spark actions and pandas imports, which dominate the run time, infrequent.
SCENARIOS = {
    create_object_change: 20,
    create_module_change: 14,
    create_library_change: 3,
    create_name_lookup: 6,
    create_definition_names: 2,
    create_guard: 8,
    create_pulled_value: 4,
    create_parameter: 6,
    create_path_as_data: 16,
    create_written_file: 6,
    create_added_module: 3,
    create_sql_query: 1,
    create_random_program: 10,
    create_from_template: 30,
}
