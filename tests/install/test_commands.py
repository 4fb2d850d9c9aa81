"""Invalid uses of `install`, and shell completion."""

import pytest
from harness.paths import BINARY

# The one function of the bash-completion package that the script calls.
COMPLETE = """
_get_comp_words_by_ref() { words=("${COMP_WORDS[@]}"); cword=$COMP_CWORD; cur=${words[cword]}; prev=${words[cword-1]}; }
PATH="$(dirname "$0"):$PATH"
source <(synapse-kernel completion bash)
COMP_WORDS=(synapse-kernel "$@") COMP_CWORD=$#
__start_synapse-kernel
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(("prefix", "expected"), [("unin", "uninstall"), ("install --sys", "--sys-prefix")])
def test_bash_completes_commands_and_flags(user, prefix, expected):
    assert user.run_program("bash", "-c", COMPLETE, BINARY, *prefix.split()).stdout.split() == [expected]


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_other_shells_have_a_script(user, shell):
    assert "__complete" in user.run("completion", shell).stdout


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (("--python", "/no/such/python"), "/no/such/python cannot be run"),
        (("--user", "--sys-prefix"), "sys-prefix user"),
    ],
)
def test_install_writes_nothing_when_rejected(user, arguments, expected_error):
    result = user.run("install", *arguments, check=False)
    assert result.returncode == 1 and expected_error in result.stderr
    assert not list(user.home.rglob("*.json"))


def test_uninstall_reports_nothing_to_remove(user):
    assert "Nothing to remove" in user.run("uninstall").stdout
