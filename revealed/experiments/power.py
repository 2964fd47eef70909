"""One repeat of a power study: is a planted effect found, and is one found where there is none? (docs/power.md)"""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from revealed.agents.settings import EffectSettings, formula_of, parse_effects
from revealed.core.intervals import check_interval
from revealed.core.options import option
from revealed.core.registry import find_task


class PowerSettings(EffectSettings):
    """What is simulated."""

    of: str = option("", "A task, whose options of validate then apply; or the file fit.npz of a saved fit.")

    def check(self) -> None:
        if not self.effects:
            raise ValueError('A power study needs an effect, such as effects = "learning_rate~group=0.1".')


class TwinSettings(PowerSettings):
    """The twin of a saved fit. By default it is like the fit's log."""

    people: int | None = option(None, "The number of people.")
    sessions: int | None = option(None, "Sessions per person.")
    steps: int | None = option(None, "A session is cut after this many steps.")
    interval: float | None = option(None, "The level of the intervals; by default, the fit's.")
    model: str | None = option(None, "The fit's model, if it is your own.")
    task: str | None = option(None, "The fit's task, if it is your own.")

    def check(self) -> None:
        if self.interval is not None:
            check_interval(self.interval)


class Power(NamedTuple):
    scores: dict[str, float]
    """``power`` is the share of the planted effects that are found, and ``power_null`` the same if all sizes are 0."""


@cache
def _with_task(task: Any) -> Any:
    return type("PowerSettings", (PowerSettings, task), {})


def settings_of(source: Any) -> Any:
    """Return the class of the options of a power study of ``source``."""
    if str(source).endswith(".npz"):
        return TwinSettings
    try:
        return _with_task(find_task(source or "").ValidationSettings)
    except ValueError as error:
        raise ValueError(
            f"Under [fixed], of must name a task or a saved fit's file fit.npz. {error}"
        ) from None


def validate_power(**options: Any) -> Power:
    """Simulate and fit the same people twice: with the effects, and with sizes of 0."""
    from revealed.experiments.validation import effect_scores, paired_effects

    settings = settings_of(options.get("of"))(**options)
    null = {f"{name}~{':'.join(term)}": 0.0 for name, term in parse_effects(settings.effects)}
    run = _twin_and_fit if isinstance(settings, TwinSettings) else find_task(settings.of).simulated_fit
    scores = {}
    for suffix, each in {"": settings, "_null": replace(settings, effects=null)}.items():
        cohort, fit = run(each)
        if (table := paired_effects(cohort, fit)) is None or table["planted"].sum() < len(null):
            raise ValueError(
                f"This fit of {fit.name} does not estimate all of {', '.join(null)}. It needs a model with the "
                "parameter, and for a slope more than 12 people."
            )
        scores[f"power{suffix}"] = effect_scores(table)["detected"]
        if not suffix:
            scores |= {"effect_coverage": effect_scores(table[table["planted"]])["effect_coverage"]}
            scores |= {"converged": float(bool(fit.converged))}
    return Power(scores)


def _twin_and_fit(settings: Any) -> tuple[Any, Any]:
    """A saved fit holds no options, so its twin is fitted by its model, or else by those that it settled on."""
    from revealed.irl.inference import sample_posterior
    from revealed.irl.loading import load_fit

    fit = load_fit(settings.of, model=settings.model, task=settings.task)
    if not (fit.posterior or hasattr(fit, "approximate_draws")):
        raise ValueError(f"A power study needs a fit that pools people, and {fit.method} does not.")
    design = {name: getattr(settings, name) for name in ("seed", "effects", "sessions", "steps")}
    twin = fit.simulate(settings.people, **design)
    options = {
        "by": formula_of(settings.effects),
        "interval": settings.interval or fit.interval,
        "seed": settings.seed,
    }
    if fit.posterior:
        return twin, sample_posterior(fit.posterior.model, twin.log, **options)
    return twin, fit.origin.task.fit(twin.log, **options, **fit.settled())
