"""An option is declared once, and Python, the commands and plans all follow the declaration."""

import inspect
from typing import Any, Literal

import pytest
import typer
from typer.testing import CliRunner

from revealed.cli.options import spread_settings
from revealed.core.options import PYTHON_ONLY, Seeded, option, takes


class Brewing(Seeded):
    """Brewing."""

    leaf: Literal["green", "black"] | str = option("green", "The tea.")
    cup: Literal["mug", "bowl"] | None = option(None, "What it is served in.")
    minutes: Literal["auto"] | int = option(3, "How long it stands.", high=10)
    milk: float = option(0.0, "Its share.", high=1, needs=("leaf", "black"))
    iced: bool = option(False, "Whether it is cold.")
    name: str | None = option(None, "What the menu calls it.")
    kettle: Any = option(None, "What boils the water.", PYTHON_ONLY)

    def check(self):
        if self.iced and self.cup == "bowl":
            raise ValueError("Iced tea needs a mug.")


class Serving(Brewing):
    """Serving."""

    def check(self):
        if self.minutes == 9:
            raise ValueError("That is stewed.")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"leaf": "white"}, "leaf must be one of green, black, or package.module:Name"),
        ({"leaf": 3}, "leaf must be one of"),
        ({"cup": "my.own:Cup"}, "cup must be one of mug, bowl; not"),
        ({"minutes": 11}, "minutes, if not auto, must be a whole number from 1 to 10"),
        ({"minutes": 2.5}, "whole number"),
        ({"minutes": True}, "whole number"),
        ({"minutes": None}, "whole number"),
        ({"leaf": "black", "milk": float("nan")}, "milk must be a finite number from 0 to 1"),
        ({"milk": 0.2}, "milk is a setting of the leaf black: choose that leaf too"),
        ({"iced": "no"}, "iced must be true or false"),
        ({"name": 3}, "name must be text"),
        ({"seed": -1}, "seed must be a whole number of at least 0"),
        ({"iced": True, "cup": "bowl"}, "needs a mug"),
        ({"minutes": 9}, "stewed"),
    ],
)
def test_a_value_is_held_to_its_declaration(given, message):
    with pytest.raises(ValueError, match=message):
        Serving(**given)


def test_good_values_pass_and_a_number_may_come_as_text():
    settings = Serving(leaf="my.own:Leaf", minutes="4", milk=0, kettle=print)
    assert settings.minutes == 4
    assert settings.as_settings(Brewing, minutes="auto") == Brewing(
        leaf="my.own:Leaf", minutes="auto", kettle=print
    )
    assert list(settings.shown()) == ["leaf", "cup", "minutes", "milk", "iced", "name"]


def test_a_function_spells_its_options_out():
    @takes(Brewing, pot="What it is made in.")
    def brew(pot: str, **options):
        """Make tea."""

    parameters = inspect.signature(brew).parameters
    assert list(parameters) == ["pot", "leaf", "cup", "minutes", "milk", "iced", "name", "kettle", "seed"]
    assert (parameters["milk"].default, parameters["milk"].annotation) == (0.0, float)
    assert brew.__doc__.startswith("Make tea.\n\nArgs:\n    pot: What it is made in.\n    leaf: The tea.\n")


@pytest.mark.parametrize("shown", ["green | black | MODULE:NAME", "mug | bowl", "auto | N"])
def test_help_lists_the_choices(shown):
    def brew(settings: Brewing):
        pass

    app = typer.Typer()
    app.command()(spread_settings(brew))
    printed = CliRunner().invoke(app, ["--help"], env={"COLUMNS": "200"}).output
    assert shown in printed
    assert "kettle" not in printed
