"""Variable expansion in `!command` lines."""

from pathlib import PurePosixPath

import pytest
from IPython.utils.text import DollarFormatter
from synapse_helper.driver.shell import capture_shell, expand_variables

VARIABLES = {
    "root": "/data/keep",
    "count": 3,
    "path": PurePosixPath("a/b.csv"),
    "names": ["x", "y"],
    "raw": "$root {0}",
}


@pytest.mark.parametrize(
    "command",
    [
        "echo $root/cache {root}/cache",
        "echo {count * 2} {names[1:]} {root!r} {' '.join(names)}",
        "echo $path.stem \"$root\" '$root'",
        "echo '{root}'",
        "echo $$HOME $$root {{root}} $$ $",
        "echo $raw {raw} $count$count",
    ],
)
def test_expand_variables_matches_ipython(command):
    assert expand_variables(command, dict(VARIABLES)) == DollarFormatter().vformat(command, [], VARIABLES)


@pytest.mark.parametrize(
    "command",
    [
        "awk '{print $1}' file; awk '{print}' file",
        "awk '{print}' file",
        r"find . -exec rm {} \;",
        """curl -d '{"a": {"b": 1}}'""",
        "echo $PATH/x ${PATH} ${root:-none} $UNSET_VARIABLE $1 $? {a,b} {1..3}",
        "for dir in a b; do ls $dir/x; done; base=.; ls ${base}/x",
    ],
)
def test_expand_variables_leaves_shell_syntax(command):
    assert expand_variables(command, dict(VARIABLES)) == command


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ls $root/cache $UNSET_VARIABLE", "ls /data/keep/cache $UNSET_VARIABLE"),
        ("ls ${root}/cache {root} ${PATH}", "ls /data/keep/cache /data/keep ${PATH}"),
        ("awk '{print $1}' $root/file", "awk '{print $1}' /data/keep/file"),
        ("ls $root.csv", "ls /data/keep.csv"),
        ("""echo "$root's" "'$root'" """, """echo "/data/keep's" "'/data/keep'" """),
    ],
)
def test_expand_variables_never_leaves_a_python_variable_to_the_shell(command, expected):
    assert expand_variables(command, dict(VARIABLES)) == expected


@pytest.mark.parametrize("command", ["ls $rooot/cache", "ls ${rooot}/cache", 'ls "$rooot"/cache $rooot'])
def test_expand_variables_rejects_an_undefined_directory(command):
    with pytest.raises(NameError, match="name 'rooot' is not defined"):
        expand_variables(command, dict(VARIABLES))


def test_capture_shell_uses_the_given_variables_instead_of_the_callers():
    name = "caller"
    assert capture_shell("echo $name") == [name]
    assert capture_shell("echo $name; echo b", {"name": "given"}).n == "given\nb"
