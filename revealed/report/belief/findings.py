"""What a belief fit may claim, in words. The comparison speaks first, and parameters only if it supports them."""

from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learners import IDEAL
from revealed.agents.belief.learners.bayes import Believer
from revealed.irl.belief.alignment import kernel_distance
from revealed.irl.belief.baselines import LAST_TRIAL
from revealed.irl.belief.comparison import BASELINES, SWAPPED
from revealed.irl.belief.conditional import TIE
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.likelihood import Likelihood
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.belief.trials import Trials
from revealed.logs.events import counted

_PHRASES = {
    "p_high": ("the better arm is believed to pay", ".0%"),
    "p_low": ("the worse arm is believed to pay", ".0%"),
    "switch_rate": ("the believed switch rate is", ".1%"),
    "accuracy": ("the believed accuracy is", ".0%"),
    "lapse": ("the share of random choices is", ".1%"),
}
_SPOKEN = {IDEAL: "the ideal observer, who knows the true world,", LAST_TRIAL: "a guess from the last trial"}
_NAMES_LISTED = 5


def finding(fit: BeliefFit) -> str:
    comparison, name = fit.comparison, fit.name
    if comparison.looks_swapped(name):
        return (
            f"The two observation codes look swapped: with them exchanged the loss is {_against(fit, SWAPPED, name)}"
            " as they were read. Check which code is which, and give them in the task's order with "
            "--observation-codes. No parameter of this fit is a finding."
        )
    blind, best = comparison.best_blind(name), comparison.losses.drop(SWAPPED, errors="ignore").index[0]
    if not comparison.beats(best, blind) and not comparison.beats(name, blind):
        return (
            f"This log gives no evidence about beliefs or learning: {name} loses {_against(fit, name, blind)} for "
            f"{blind}, which ignores every outcome. No parameter of this fit is a finding."
        )
    if rival := comparison.winner_over(name):
        advice = "" if rival in BASELINES else f" Fit the winner with --model {rival}."
        return (
            f"A rival wins: {_SPOKEN.get(rival, rival)} predicts these people clearly better than {name}. It loses "
            f"{_against(fit, rival, name)}. So the parameters of {name} are not findings about them.{advice}"
        )
    if not comparison.supports(name):
        return (
            f"This log does not support {name}: it loses {_against(fit, name, blind)} for {blind}, which ignores "
            f"every outcome. The best model is {best}. No parameter of this fit is a finding."
        )
    return _parameters(fit) if isinstance(fit, ParameterFit) else _tables(fit)


def support(fit: BeliefFit) -> str:
    """Say how the model stands against its nearest rival and the best baseline, if it stands."""
    comparison, name = fit.comparison, fit.name
    if not comparison.supports(name):
        return ""
    others = comparison.losses.drop([name, SWAPPED], errors="ignore")
    baseline = others[list(BASELINES)].idxmin()
    text = f"It loses {_against(fit, name, baseline)} for the best baseline ({baseline})."
    tied = [other for other in others.index if not comparison.beats(name, other)]
    if tied:
        return f"{text} The log does not tell it apart from {', '.join(tied)}."
    return (
        f"{text} It clearly beats every rival."
        if len(others) > len(BASELINES)
        else f"{text} No rival was fitted."
    )


def cautions(fit: BeliefFit) -> list[str]:
    found, comparison = [], fit.comparison
    if fit.converged is False:
        advice = " Raise --max-iterations." if isinstance(fit, TabularFit) else ""
        found.append(f"The fit did not converge: {fit.stop_reason}.{advice}")
    if fit.method == "em":
        found.append(
            "EM is the paper's baseline. It does not approach the true beliefs, however much data it has."
        )
    people = comparison.people
    if 0 < len(lost := people.query("not above_chance")["person"]) < len(people):
        listed = ", ".join(map(str, lost[:_NAMES_LISTED])) + (", …" if len(lost) > _NAMES_LISTED else "")
        found.append(
            f"No model predicts {counted(len(lost), 'person', 'people')} clearly better than chance: {listed}. "
            "best_models.csv marks them, and none of their parameters is identified."
        )
    if isinstance(fit, ParameterFit) and isinstance(fit.model.learner, Believer) and fit.model.learner.gauge:
        gauge, names = fit.model.learner.gauge, fit.model.names
        found.append(
            f"No log can tell the scale of the rewards ({', '.join(names[number] for number in gauge.rewards)}) "
            "from rationality, since believed fixes fewer than two different rewards. Their intervals mostly "
            f"reflect the prior. To estimate the others, put a number in place of {names[gauge.unit]}"
            + ("." if gauge.base is None else f" and of {names[gauge.base]}.")
        )
    if not comparison.supports(fit.name):
        return found
    if isinstance(fit, ParameterFit):
        return found + _parameter_cautions(fit)
    return found + _table_cautions(fit)


def world_distance(fit: TabularFit) -> float:
    """Return the total variation from the fit's update kernel to the world's."""
    visits = Likelihood(fit.task, fit.model).expect(Trials.of(fit.log, fit.task))[1].left
    return kernel_distance(fit.model.kernel(), BeliefModel.of_world(fit.task).kernel(), visits)


def _against(fit: BeliefFit, model: str, other: str) -> str:
    losses, error = fit.comparison.losses, fit.comparison.gap(model, other)[1]
    return f"{losses[model]:.3f} nats a held-out trial, against {losses[other]:.3f} (gap ± {error:.3f})"


def _parameters(fit: ParameterFit) -> str:
    known = fit.population.query("identified")
    if known.empty:
        return f"This log identifies none of the parameters of {fit.name}."
    parts = []
    for row in known.itertuples():
        words, form = f"{row.parameter} is", ".3g"
        if row.parameter in _PHRASES and row.parameter not in fit.model.learner.positional:
            words, form = _PHRASES[row.parameter]
        parts.append(f"{words} {row.estimate:{form}} ({row.lower:{form}} to {row.upper:{form}})")
    return f"{_groups(fit)}For the median person under {fit.name}, {'; '.join(parts)}."


def _groups(fit: ParameterFit) -> str:
    """Say which effects are clear, and how many kinds of people there are, where these were asked for."""
    text = ""
    if (effects := fit.effects) is not None:
        clear = effects.query("lower > 0 or upper < 0")
        listed = "; ".join(
            f"{row.parameter} in {row.level}, {row.estimate:+.3g}, from {row.lower:+.3g} to {row.upper:+.3g}"
            for row in clear[:_NAMES_LISTED].itertuples()
        )
        text += (
            f"Effects of {effects['label'].iloc[0]}: {len(clear)} of {len(effects)} 90% intervals leave out 0"
        )
        text += f" ({listed}). " if listed else ". "
    if fit.segments is not None:
        text += f"The fit has {counted(fit.segments['segment'].nunique(), 'kind')} of people. "
    return text


def _tables(fit: BeliefFit) -> str:
    """Claim a difference from the world only if it predicts better than knowing the world does, in either way."""
    assert isinstance(fit, TabularFit)
    comparison, losses, distance = fit.comparison, fit.details.get("held_out_loss"), world_distance(fit)
    if not losses:
        return f"The {fit.method} method's update kernel is {distance:.2f} from the world's, on a scale of 0 to 1."
    if IDEAL in comparison.nats and not comparison.beats(fit.name, IDEAL):
        return (
            "This log gives no evidence that beliefs differ from the world: the fit loses "
            f"{_against(fit, fit.name, IDEAL)} for the ideal observer, who knows the true world."
        )
    ours, guess = (
        losses[f"{fit.details['start']}_start"],
        min(losses[f"{name}_guess"] for name in ("world", "near_world")),
    )
    if (guess - ours) * fit.details["held_out_trials"] <= TIE:
        return (
            f"This log gives no evidence that beliefs differ from the world: the fit loses {ours:.3f} nats a "
            f"held-out trial, against {guess:.3f} for an agent who believes the world's rules, or nearly."
        )
    return (
        f"How these people update their beliefs differs from the world's rules by {distance:.2f}, on a "
        "scale of 0 to 1."
    )


def _table_cautions(fit: BeliefFit) -> list[str]:
    assert isinstance(fit, TabularFit)
    found = []
    if fit.details.get("starts_agree") is False:
        start = fit.details["start"]
        verdict = "cannot choose between them" if fit.details["starts_tied"] else f"favour the {start} start"
        found.append(
            f"The two starts end {fit.details['distance_between_starts']:.2f} apart, and held-out trials "
            f"{verdict}. The estimate leans on the {start} start."
        )
    known, flat = fit.information.parameters["identified"], fit.information.free - fit.information.rank
    if not known.all():
        flatness = f" The likelihood is flat in {flat:,} of {fit.information.free:,} directions." * bool(flat)
        found.append(
            f"The data identify {known.sum():,} of {len(known):,} entries; belief.json marks them.{flatness}"
        )
    return found


def _parameter_cautions(fit: ParameterFit) -> list[str]:
    found = []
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
    if len(pairs := fit.information.confounded[:_NAMES_LISTED]):
        listed = "; ".join(
            f"{row.parameter} with {row.other} ({row.correlation:+.2f})" for row in pairs.itertuples()
        )
        found.append(f"These parameters trade off, so that a change in one can hide in the other: {listed}.")
    return found
