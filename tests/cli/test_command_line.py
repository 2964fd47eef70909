"""No value typed on a command line is lost."""

from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from revealed.cli.main import app
from revealed.cli.options import Command, Logs, Seed, Tests


def parse(line):
    own, found = typer.Typer(), []

    @own.command(cls=Command)
    def fit(
        logs: Logs,
        test: Tests = None,
        seed: Seed = 0,
        what_if: list[str] | None = None,
        quick: Annotated[bool, typer.Option("--quick")] = False,
    ):
        found.extend(" ".join(map(str, values or ())) for values in (logs, test, what_if))

    result = CliRunner().invoke(own, line.split())
    return tuple(found) if result.exit_code == 0 else " ".join(result.output.replace("│", "").split())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a --test b c d", ("a", "b c d", "")),
        ("a --test b --test c", ("a", "b c", "")),
        ("a --test=b c --seed 1 d --test e f=g", ("a d", "b c e f=g", "")),
        ("--test b c --quick a", ("a", "b c", "")),
        ("--test b c -- a", ("a", "b c", "")),
        ("--test b a", ("a", "b", "")),
        ("--what-if x=2 a --what-if y=2 b", ("a b", "", "x=2 y=2")),
        ("a --seed 1 --seed=1 --quick --quick", ("a", "", "")),
    ],
)
def test_each_word_goes_where_it_was_meant(line, expected):
    assert parse(line) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a --seed 1 --seed=2", "--seed takes one value, and was given both '1' and '2'"),
        ("--test a b c", "Cannot tell which files belong to --test"),
        ("a --test", "requires an argument"),
    ],
)
def test_an_ambiguous_line_is_refused(line, message):
    assert message in parse(line)


def test_every_command_parses_in_this_way():
    def leaves(command):
        if not hasattr(command, "list_commands"):
            return [command]
        return [
            leaf for name in command.list_commands(None) for leaf in leaves(command.get_command(None, name))
        ]

    commands = [leaf.load() for leaf in leaves(typer.main.get_command(app))]
    assert [command.name for command in commands if not isinstance(command, Command)] == []
