"""A what-if question as the command line takes it: ``cart=2``, ``product>cart=1.5`` or ``account=bypass``."""

from collections.abc import Sequence

from revealed.core.checks import check_number
from revealed.experiments.goals.changes import BYPASS, Change, Factor, why_not_bypassed
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.logs.events import ShoppingLog, folded
from revealed.logs.goals import find_goal


def parse_what_if(text: str, pages: Sequence[str]) -> Change:
    """Read a question about these ``pages``, whose names may hold ``>`` or ``=`` themselves."""
    target, _, number = text.rpartition("=")
    try:
        factor: Factor = BYPASS if folded(number) == BYPASS else float(number)
    except ValueError:
        raise ValueError(
            f"A what-if is PAGE=FACTOR, FROM>TO=FACTOR or PAGE=bypass, such as cart=2; not {text!r}."
        ) from None
    if factor != BYPASS:
        check_number("The factor of a what-if", factor, high=1_000_000)
    named = {folded(page): page for page in pages}
    if folded(target) in named:
        return Change(named[folded(target)], factor, None)
    for cut in (at for at, letter in enumerate(target) if letter == ">"):
        source, page = folded(target[:cut]), folded(target[cut + 1 :])
        if source in named and page in named:
            if factor == BYPASS:
                raise ValueError(f"A bypass is of a whole page, and {text!r} names a link.")
            return Change(named[page], factor, named[source])
    raise ValueError(
        f"The what-if {text!r} names no page or link of the log, whose pages are {', '.join(pages)}."
    )


def check_bypass(page: str, log: ShoppingLog, goal: str | None) -> None:
    """Refuse before the fit what its twin would refuse."""
    log = without_crawlers(log)
    if why := why_not_bypassed(page, log, log.clicks[find_goal(log, goal).reached] if goal else ()):
        raise ValueError(why)
