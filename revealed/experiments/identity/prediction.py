"""``revealed identify``: how well people's estimates predict a label of people held out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.options import takes
from revealed.experiments.auroc import Z
from revealed.experiments.identity.amounts import AMOUNT, amounts, equal_amounts
from revealed.experiments.identity.classifiers import make_classifier
from revealed.experiments.identity.crossvalidation import CrossValidation, HeldOut
from revealed.experiments.identity.differences import mean_differences
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.estimates import fit_units, flat_scores, load, on_one_scale, regressing_out
from revealed.experiments.identity.evidence import WeightsOfEvidence
from revealed.experiments.identity.labels import Labels, label_people
from revealed.experiments.identity.settings import ClassifierSettings, IdentitySettings
from revealed.experiments.identity.traits import predict_trait
from revealed.irl.fit import Origin
from revealed.logs.sources import Source

SCORECARD = "weights of evidence"
_FIGURES = ["auroc", "lower", "upper", "p_value", "accuracy", "balanced_accuracy"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelPrediction:
    """What ``identify`` returns. Every figure is from people held out, but for two columns of ``optimism``."""

    task: Any
    """The ``Task`` whose log it was."""
    labels: Labels
    settings: ClassifierSettings
    weights: pd.DataFrame
    """The estimates that the classifier saw, indexed [person, parameter] or [(person, session), parameter]."""
    discounted: list[str]
    """The nuisances that were regressed out of them."""
    held_out: HeldOut
    shares: HeldOut
    """The same classifier, folds and shuffles on the task's baseline, such as visit shares."""
    amount: HeldOut
    """A linear discriminant on nothing but each person's numbers of sessions and events, in the whole log."""
    events_used: float
    """The share of the events that is left once every class has the same amount of data."""
    pages: pd.DataFrame
    """The test of each page, parameter or term for a difference between the classes."""
    scorecard: WeightsOfEvidence
    """Fitted to everybody."""
    optimism: pd.DataFrame
    """Each model's AUROC ``held_out``, ``in_sample``, and ``in_sample_random`` with shuffled labels."""
    repeats: int
    """How often the people were split into folds."""
    fit: dict[str, Any]
    """How the fit ended."""

    def __repr__(self) -> str:
        return (
            f"Predicting {self.labels.name!r} for {len(self.labels.classes):,} people held out; "
            f"the largest class is {self.majority:.1%}\n{self.table.round(3).to_string(index_names=False)}"
        )

    @property
    def auroc(self) -> float:
        return self.held_out.auroc

    @property
    def p_value(self) -> float:
        return self.held_out.p_value

    @property
    def majority(self) -> float:
        """The accuracy of always guessing the largest class."""
        return float(self.labels.sizes.max() / len(self.labels.classes))

    @property
    def table(self) -> pd.DataFrame:
        """The headline figures of the estimates and of the two baselines."""
        names = pd.Index([self.task.estimates_name, self.task.baseline_name, AMOUNT], name="features")
        return pd.DataFrame(map(vars, (self.held_out, self.shares, self.amount)), names, _FIGURES)

    @property
    def scores(self) -> dict[str, float]:
        """The same by name: ``auroc``, ``auroc_shares``, ``auroc_amount``; and the ``gain`` over the shares."""
        table = self.table.rename(columns={"lower": "auroc_lower", "upper": "auroc_upper"})
        gain = self.auroc - self.shares.auroc
        margin = float(Z * np.sqrt(2) * np.linalg.norm(self.held_out.influence - self.shares.influence))
        others = {
            "accuracy_majority": self.majority,
            "gain": gain,
            "gain_lower": gain - margin,
            "gain_upper": gain + margin,
        }
        return flat_scores(table) | others

    @property
    def row_labels(self) -> pd.Series:
        """The class of each row of ``weights``."""
        rows = self.weights.index
        return self.labels.classes.loc[rows.get_level_values("person")].set_axis(rows)

    @property
    def predictions(self) -> pd.DataFrame:
        """The table of ``scores.csv``: the ids, ``label``, ``predicted``, and a ``score_<class>`` for each class."""
        guesses = self.row_labels.reset_index(name="label").assign(predicted=self.held_out.row_predictions)
        return guesses.join(self.held_out.row_scores.add_prefix("score_"))

    def summary(self) -> dict[str, Any]:
        """The contents of ``summary.json``."""
        return self.scores | {
            "label": self.labels.name,
            "people": len(self.labels.classes),
            **self.labels.counts,
            "events_used": self.events_used,
            "repeats": self.repeats,
            "permutations": len(self.held_out.shuffled),
            "classes": self.held_out.by_class.reset_index(),
            "classes_shares": self.shares.by_class.reset_index(),
            f"{self.pages.index.name}s": self.pages.reset_index(),
            "optimism": self.optimism.reset_index(),
            "cascade": self.scorecard.thresholds(),
            "fit": self.fit,
        }


@takes(
    IdentitySettings,
    log="A log, a DataFrame or files, of the kind that task says.",
    label="The column to predict, such as gender, or a number such as age.",
    labels="A table keyed by person that has the column, or a mapping from person to class; by default, the log.",
)
def identify(
    log: Any, label: str, *, labels: Source | pd.Series | Mapping[Any, Any] | None = None, **options: Any
) -> Any:
    """Estimate people's rewards or parameters from their choices alone, and test how well those predict a label.

    Classes with more data than others are first cut down to the same amounts, since estimates show how much data
    they come from. The result is a ``LabelPrediction``; for a number with more than 12 values, a ``TraitPrediction``.
    """
    settings = IdentitySettings(**options)
    origin = load(log, settings)
    found = label_people(origin.log, label, labels)
    return (predict_trait if found.numeric else predict_label)(origin, found, settings)


def predict_label(origin: Origin, labels: Labels, settings: ClassifierSettings) -> LabelPrediction:
    """Do the work of ``identify`` on a log that is read."""
    task, whole, classes = origin.task, origin.log, labels.classes
    if settings.bins == "paper" and not task.compositional:
        raise ValueError(
            "The paper's bins are for weights that sum to 1. Give a number of bins, or quantile."
        )
    classifier = make_classifier(settings, logs=task.compositional)
    is_binned = isinstance(classifier, WeightsOfEvidence)
    scorecard = classifier if is_binned else WeightsOfEvidence(settings.bins)
    if len(classes) < len(whole.people):
        whole = whole.select_people(whole.people.isin(classes.index))
    by_amount = CrossValidation(LogDiscriminant(), classes, np.arange(len(classes)), settings)

    used = whole.select(equal_amounts(whole, by_amount.codes, settings.seed))
    unit, person = units(used, settings)
    weights, shares, fit = fit_units(replace(origin, log=used), unit, progress=settings.progress)
    # Shares have no scale, and so none for a nuisance such as rationality to set.
    nuisances = {} if task.compositional else task.nuisances(used, unit, weights)
    if nuisances:  # make the estimates what they would be if everybody had the same; no label is consulted
        weights[:] = weights.mean().to_numpy() + regressing_out(pd.DataFrame(nuisances))(weights.to_numpy())

    def features(table: pd.DataFrame) -> Any:
        """Bins need no common scale."""
        return (table if is_binned else on_one_scale(table, task)).to_numpy()

    def differences(table: pd.DataFrame) -> pd.DataFrame:
        means = on_one_scale(table, task).groupby(person).mean().set_axis(classes.index)
        return mean_differences(means, classes, settings.seed)

    validation = CrossValidation(classifier, classes, person, settings)
    held_out = validation.evaluate(features(weights), task.estimates_name)
    binned, values = CrossValidation(scorecard, classes, person, settings), weights.to_numpy()
    optimism: dict[str, Any] = {SCORECARD: {"held_out": binned.aurocs(values), **binned.in_sample(values)}}
    if not is_binned:
        name = "linear discriminant" if settings.classifier == "linear" else type(classifier).__name__
        optimism = {name: {"held_out": held_out.auroc, **validation.in_sample(features(weights))}, **optimism}
    pages = differences(weights)
    if shares.columns.equals(weights.columns):
        pages["differs_in_shares"] = differences(shares)["differs"]
    rows = used.people if settings.unit == "person" else pd.MultiIndex.from_frame(used.sessions.astype(str))
    return LabelPrediction(
        task=task,
        labels=labels,
        settings=settings,
        weights=weights.set_axis(rows),
        discounted=list(nuisances),
        held_out=held_out,
        shares=validation.evaluate(features(shares), task.baseline_name),
        amount=by_amount.evaluate(amounts(whole), f"the {AMOUNT}"),
        events_used=len(used) / len(whole),
        pages=pages,
        scorecard=binned.fitted(weights, binned.codes[person]),
        optimism=pd.DataFrame(optimism).map(np.mean).T.rename_axis("model"),
        repeats=validation.repeats,
        fit=fit,
    )


def units(log: Any, settings: ClassifierSettings) -> tuple[Any, Any]:
    """Return the unit that each session belongs to [session], and the person that each unit does [unit]."""
    if settings.unit == "session":
        return np.arange(len(log.lengths)), log.session_person
    return log.session_person, np.arange(len(log.people))
