"""Generates a notebook from a seed, by interleaving the cells of a few scenarios from scenarios.py."""

import random
import re
from dataclasses import replace

from comparison import USER_PIPELINE, Case
from scenarios import SCENARIOS, Cell

VARIABLE_NAMES = ["rows", "total", "items", "config", "data", "args", "parser", "paths", "key", "limit", "source"]
DISPLAY_CELLS = ['print("progress")', "1 + 1", "%pwd", "import math\nmath.pi", "# a comment", "%who"]


def generate_scenarios(seed):
    generator = random.Random(seed)
    count = generator.choice([1, 2, 2, 3])
    names = generator.sample(VARIABLE_NAMES, 2 * count)
    scenarios = []
    for index, create in enumerate(generator.choices(list(SCENARIOS), SCENARIOS.values(), k=count)):
        substitutions = {
            "VAR": names.pop(),
            "ALT": names.pop(),
            "NUM": str(generator.randrange(2, 50)),
            # State that the session cannot reset, such as an added module, gets a name that is never reused.
            "UID": f"{seed}_{index}",
        }
        scenarios.append(create(generator).substitute(substitutions))
    return scenarios


def build_case(seed, scenarios):
    generator = random.Random(seed)
    queues = [list(scenario.cells) for scenario in scenarios]
    cells = []
    while queues := [queue for queue in queues if queue]:
        append_cell(generator, cells, generator.choice(queues).pop(0))
    files = {name: text for scenario in scenarios for name, text in scenario.files.items()}
    if generator.random() < 0.15:
        move_to_run_file(generator, cells, files)
    for _ in range(generator.randrange(3)):
        cells.insert(generator.randrange(len(cells) + 1), Cell(generator.choice(DISPLAY_CELLS)))

    defaults = {name: value for scenario in scenarios for name, value in scenario.defaults.items()}
    text = "--- markdown\n# A generated notebook\n---\n%synapse start\n"
    if defaults:
        # Parameters in a Spark cell are pulled, since the scenarios expect local variables.
        header = f"%%synapse -o {','.join(defaults)}\n" if generator.random() < 0.15 else ""
        text += f"--- parameters\n{header}" + "".join(f"{name} = {value!r}\n" for name, value in defaults.items())
    return Case(
        text + "".join(format_cell(generator, cell) for cell in cells),
        files,
        parameters={name: value for scenario in scenarios for name, value in scenario.overrides.items()},
        job_file=generator.choice(["job.yaml"] * 4 + ["pipeline.yaml", USER_PIPELINE]),
        exports_after_run=generator.random() < 0.5,
    )


def append_cell(generator, cells, cell):
    """Sometimes merges `cell` into the previous one."""
    previous = cells[-1] if cells else None
    is_mergeable = previous and previous.is_spark == cell.is_spark and not cell.pushed and not previous.pulled
    if (
        is_mergeable
        and not re.search("(?m)^%|__future__", previous.source + "\n" + cell.source)
        and generator.random() < 0.25
    ):
        cells[-1] = replace(previous, source=f"{previous.source}\n{cell.source}", pulled=cell.pulled)
    else:
        cells.append(cell)


def move_to_run_file(generator, cells, files):
    start = generator.randrange(len(cells))
    end = start + generator.randint(1, 3)
    if cells[start].is_spark or "%" in cells[start].source or generator.random() < 0.5:
        files["part.ipynb"] = "".join(format_cell(generator, cell) for cell in cells[start:end])
        cells[start:end] = [Cell("%run part.ipynb")]
    else:
        files["part.py"] = cells[start].source
        cells[start] = Cell("%run -i part.py")


def format_cell(generator, cell):
    if not cell.is_spark:
        return f"---\n{cell.source}\n"
    before = after = flags = ""
    if cell.pushed and generator.random() < 0.25:
        before = f"---\n%synapse push {cell.pushed.replace(',', ' ')}\n"
    elif cell.pushed:
        flags += f" -i {cell.pushed}"
    if cell.pulled and not cell.language and generator.random() < 0.25:
        after = f"---\n%synapse pull {cell.pulled.replace(',', ' ')}\n"
    elif cell.pulled:
        flags += f" -o {cell.pulled}"
    return f"{before}---\n%%synapse{cell.language and ' '}{cell.language}{flags}\n{cell.source}\n{after}"
