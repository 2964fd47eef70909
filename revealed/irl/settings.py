"""The options that every task's estimators share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from revealed.agents.settings import MAX_INTENTS
from revealed.core.intervals import INTERVAL, check_interval
from revealed.core.options import PYTHON_ONLY, Running, Settings, option

if TYPE_CHECKING:
    from revealed.logs.events import EventLog

MAX_SEGMENTS = 8


def listed_rivals(rivals: Any, everyone: Sequence[Any]) -> list[Any]:
    """Return what the option ``rivals`` lists: a model, several, names with commas, none, or all of ``everyone``."""
    if not isinstance(rivals, str):
        return list(rivals) if isinstance(rivals, Iterable) else [rivals]
    names = rivals.replace(",", " ").split()
    return list(everyone) if names == ["all"] else [] if names == ["none"] else names


class PoolingSettings(Running):
    """Groups, segments and intervals."""

    by: str | Sequence[str] | None = option(
        None,
        "Estimate the effects of a column, or of a formula such as 'group*drug + age', between or within people. "
        "Several are crossed.",
        list[str] | None,
        metavar="FORMULA",
    )
    reference: str | Sequence[str] | Mapping[str, Any] | None = option(
        None,
        "The level that the others are compared with; by default, the first. Give one for each label.",
        list[str] | None,
        metavar="[COLUMN=]LEVEL",
    )
    segments: Literal["auto"] | int = option(
        1, "Latent kinds of people: their number, or auto to choose it.", high=MAX_SEGMENTS
    )
    interval: float = option(INTERVAL, "The level of every interval, from 0.5 to 0.99.", metavar="LEVEL")
    brief: bool = option(
        False,
        "Stop any sampling after a short run. Its estimates serve for predictions, but its intervals are rough.",
        PYTHON_ONLY,
    )

    def check(self) -> None:
        check_interval(self.interval)
        if self.by is not None:
            texts = self.by if isinstance(self.by, list | tuple) else [self.by]
            if not all(isinstance(text, str) and text.strip() for text in texts):
                raise ValueError(f"by must be a label column or a formula of them, not {self.by!r:.80}.")
            vars(self)["by"] = texts[0] if len(texts) == 1 else list(texts) or None
        if self.reference is not None and not self.by:
            raise ValueError("reference is a level of a label in by: give by too.")

    def check_log(self, log: "EventLog") -> None:
        """Refuse a formula or a number of segments that ``log`` cannot bear, before anything is fitted."""
        from revealed.irl.inference.formula import Formula
        from revealed.irl.inference.segments import check_segments

        Formula.of(log, self.by, self.reference)
        check_segments(self.segments, len(log.people))

    @property
    def groups(self) -> bool:
        """Whether effects or segments are asked for, which need an estimator that pools people."""
        return bool(self.by) or self.segments != 1

    @property
    def sampling(self) -> dict[str, Any]:
        """These options as keywords of ``sample_posterior``."""
        return self.as_settings(PoolingSettings).given()

    def outputs(self) -> list[str]:
        return ["effects.csv"] * bool(self.by) + ["segments.csv", "segment_profiles.csv"] * (
            self.segments != 1
        )


class IntentSettings(Settings):
    """Hidden purposes."""

    intents: Literal["auto"] | int = option(
        "auto",
        "Hidden purposes that may switch within a session: their number, or auto to choose it.",
        high=MAX_INTENTS,
    )


class ModelSettings(PoolingSettings):
    """The model and the estimator."""

    model: Any = option(None, "The model to fit; by default, the task's first.", str | None, metavar="NAME")
    rivals: Any = option(
        "all",
        "The models to compare it with: all the task's, none, or names with commas. In Python, also a list of models.",
        str,
        metavar="NAMES",
    )
    method: str = option("bayes", "Hierarchical Bayes, one of the task's estimators, or MODULE:NAME.")
    max_iterations: int | None = option(
        None, "A cap on each chain's draws after the warm-up. A brief run makes just so many.", low=4
    )

    def check(self) -> None:
        if self.groups and self.method != "bayes":
            raise ValueError(f"by and segments need a method that pools people, and {self.method} does not.")

    def outputs(self) -> list[str]:
        return ["parameters.csv", "population.csv", "correlations.csv", *super().outputs()]
