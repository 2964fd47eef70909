"""The part of a report that shows how the moves were changed."""

from dataclasses import replace

from revealed.envs.planning.changes import Changes
from revealed.envs.planning.names import some
from revealed.report.page import Report
from revealed.report.tables import Table


def changes_table(changes: Changes) -> Table:
    return Table("What was changed", changes.shown(), "changes.csv has every change.")


def with_changes(report: Report, changes: Changes, left_out: int = 0) -> Report:
    """Add the changes after the first table. ``left_out`` sessions were not forecast."""
    cautions = list(report.cautions)
    if changes.dead_ends:
        cautions.append(
            f"Under the new moves a session ends on reaching {some(changes.dead_ends)}, since no move leads on from "
            "there. Check that no name is misspelt."
        )
    if left_out:
        cautions.append(
            f"Sessions that the new moves cut off from their goal: {left_out:,}. They are left out of the visits, "
            "both before and after."
        )
    tables = [*report.tables[:1], *([changes_table(changes)] if len(changes) else []), *report.tables[1:]]
    return replace(
        report, support=f"{report.support} {changes.describe()}".strip(), cautions=cautions, tables=tables
    )
