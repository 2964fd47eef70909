"""How to read a table of moves: the options that the command line and Python share. Light to import."""

from collections.abc import Sequence

from revealed.core.options import Settings, option


class MovesOptions(Settings):
    """Reading the moves."""

    from_column: str | None = option(None, "The column of the state that a move starts in, if not 'state'.")
    to_column: str | None = option(None, "The column of the state that it leads to, if not 'next'.")
    directed_column: str | None = option(
        None, "The column that is 0 or false where a link runs both ways, if not 'directed'."
    )
    features: str | Sequence[str] | None = option(
        None,
        "The columns that the reward weighs, such as length,toll; by default all the others.",
        str | None,
    )
