"""What a report says of a learner's named parameters."""

from revealed.agents.belief.learners.bayes import Believer
from revealed.irl.belief.parametric import ParameterFit
from revealed.logs.events import counted
from revealed.report.page import Panel
from revealed.report.parameters import plot_parameters
from revealed.report.populations import convergence_table
from revealed.report.tables import Table

_PHRASES = {
    "p_high": ("the better arm is believed to pay", ".0%"),
    "p_low": ("the worse arm is believed to pay", ".0%"),
    "switch_rate": ("the believed switch rate is", ".1%"),
    "accuracy": ("the believed accuracy is", ".0%"),
    "lapse": ("the share of random choices is", ".1%"),
}
_PAIRS_LISTED = 5


def claim(fit: ParameterFit) -> str:
    known = fit.population.query("identified")
    if known.empty:
        return f"This log identifies none of the parameters of {fit.name}."
    parts = []
    for row in known.itertuples():
        words, form = f"{row.parameter} is", ".3g"
        if row.parameter in _PHRASES and row.parameter not in fit.model.learner.positional:
            words, form = _PHRASES[row.parameter]
        parts.append(f"{words} {row.estimate:{form}} ({row.lower:{form}} to {row.upper:{form}})")
    return f"For the median person under {fit.name}, {'; '.join(parts)}."


def cautions(fit: ParameterFit) -> list[str]:
    found = []
    if isinstance(fit.model.learner, Believer) and fit.model.learner.gauge:
        gauge, names = fit.model.learner.gauge, fit.model.names
        found.append(
            f"No log can tell the scale of the rewards ({', '.join(names[number] for number in gauge.rewards)}) "
            "from rationality, since believed fixes fewer than two different rewards. Their intervals mostly "
            f"reflect the prior. To estimate the others, put a number in place of {names[gauge.unit]}"
            + ("." if gauge.base is None else f" and of {names[gauge.base]}.")
        )
    if not fit.comparison.supports(fit.name):
        return found
    if len(unknown := fit.parameters.query("not identified")):
        counts = ", ".join(
            f"{name} for {count:,}" for name, count in unknown["parameter"].value_counts().items()
        )
        people = counted(len(fit.log.people), "person", "people")
        found.append(f"Not identified, among {people}: {counts}. parameters.csv marks them.")
    if blurred := list(fit.population.query("identified and reliability < 0.5")["parameter"]):
        found.append(
            f"The log hardly tells people apart in {', '.join(blurred)}: there, each person's estimate comes "
            "mostly from the others."
        )
    if len(pairs := fit.information.confounded[:_PAIRS_LISTED]):
        listed = "; ".join(
            f"{row.parameter} with {row.other} ({row.correlation:+.2f})" for row in pairs.itertuples()
        )
        found.append(f"These parameters trade off, so that a change in one can hide in the other: {listed}.")
    return found


def panels(fit: ParameterFit) -> list[Panel]:
    caption = "Medians and 90% intervals. A grey interval with no point is not identified."
    return [Panel(f"Each person's parameters under {fit.name}", plot_parameters(fit), caption)]


def tables(fit: ParameterFit) -> list[Table]:
    population = fit.population.drop(columns="spread")
    population["estimate"] = population["estimate"].where(population["identified"])
    note = (
        "With 90% intervals. Reliability is the share of the variance between people that the log resolves."
    )
    return [Table(f"The median person under {fit.name}", population, note), convergence_table(fit.posterior)]
