"""``revealed identify``: how well people's estimates predict a label of people held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.options import takes
from revealed.experiments.identity.amounts import amounts, equal_amounts
from revealed.experiments.identity.auroc import difference_margin
from revealed.experiments.identity.classifiers import make_classifier, make_scorecard
from revealed.experiments.identity.crossvalidation import CrossValidation, HeldOut
from revealed.experiments.identity.differences import page_differences
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.estimates import Kind, Log, fit_units, read_log
from revealed.experiments.identity.evidence import WeightsOfEvidence
from revealed.experiments.identity.labels import Labels, label_people
from revealed.experiments.identity.settings import IdentitySettings
from revealed.logs.reading import Source

AMOUNT = "amount of data"
SCORECARD = "weights of evidence"
_FIGURES = ("auroc", "lower", "upper", "p_value", "accuracy", "balanced_accuracy")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Identification:
    """Every figure is from people held out, but for the two marked columns of ``optimism``."""

    labels: Labels
    settings: IdentitySettings
    kind: Kind
    weights: pd.DataFrame
    """What the classifier saw, indexed [person, page] or [(person, session), page]; for a belief log, by parameter."""
    held_out: HeldOut
    shares: HeldOut
    """The same classifier, folds and shuffles on raw visit shares, or on a belief log's choice rates."""
    amount: HeldOut
    """A linear discriminant on nothing but each person's numbers of sessions and events, in the whole log."""
    events_used: float
    """The share of the events that is left once every class has the same amount of data."""
    pages: pd.DataFrame
    """The test of each page's weight for a difference between the classes."""
    scorecard: WeightsOfEvidence
    """Fitted to everybody."""
    optimism: pd.DataFrame
    """Each model's AUROC ``held_out``, ``in_sample``, and ``in_sample_random`` with shuffled labels."""
    repeats: int
    fit: dict[str, Any]
    """The reward fit's summary, with why it stopped."""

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
    def gain(self) -> tuple[float, float, float]:
        """The AUROC that the weights add to visit shares, and the ends of its interval."""
        gain = self.auroc - self.shares.auroc
        margin = difference_margin(self.held_out.influence, self.shares.influence)
        return gain, gain - margin, gain + margin

    @property
    def table(self) -> pd.DataFrame:
        """The headline figures of the weights and of the two baselines."""
        results = {self.kind.estimates: self.held_out, self.kind.baseline: self.shares, AMOUNT: self.amount}
        rows = [[getattr(result, name) for name in _FIGURES] for result in results.values()]
        return pd.DataFrame(rows, pd.Index(results, name="features"), list(_FIGURES))

    @property
    def scores(self) -> dict[str, float]:
        """The headline figures by name: ``auroc``, and the baselines' ``auroc_shares`` and ``auroc_amount``."""
        table = self.table.rename(columns={"lower": "auroc_lower", "upper": "auroc_upper"})
        scores = {
            **table.iloc[0],
            **table.iloc[1].add_suffix("_shares"),
            **table.iloc[2].add_suffix("_amount"),
            "accuracy_majority": self.majority,
        }
        scores |= dict(zip(("gain", "gain_lower", "gain_upper"), self.gain, strict=True))
        return {name: float(value) for name, value in scores.items()}

    @property
    def row_labels(self) -> pd.Series:
        """The class of each row of ``weights``."""
        return self.labels.classes.loc[self.weights.index.get_level_values("person")].set_axis(
            self.weights.index
        )

    @property
    def class_means(self) -> pd.DataFrame:
        """The mean weight of each class's people, indexed [page, class]."""
        return _per_person(self.weights).groupby(self.labels.classes, observed=True).mean().T

    @property
    def predictions(self) -> pd.DataFrame:
        """The table of ``scores.csv``: the ids, ``label``, ``predicted``, and a ``score_<class>`` for each class."""
        classes = self.labels.sizes.index.astype(str)
        scores = pd.DataFrame(self.held_out.row_scores, self.weights.index, "score_" + classes)
        scores.insert(0, "predicted", classes[self.held_out.row_predictions])
        scores.insert(0, "label", self.row_labels)
        return scores.reset_index()

    def summary(self) -> dict[str, Any]:
        return self.scores | {
            "label": self.labels.name,
            "people": len(self.labels.classes),
            "people_without_label": self.labels.unlabelled,
            "labels_without_person": self.labels.unmatched,
            "people_whose_label_changes": self.labels.changing,
            "events_used": self.events_used,
            "repeats": self.repeats,
            "permutations": len(self.held_out.shuffled),
            "classes": self.held_out.by_class.reset_index(),
            "classes_shares": self.shares.by_class.reset_index(),
            f"{self.kind.column}s": self.pages.reset_index(),
            "optimism": self.optimism.reset_index(),
            "cascade": self.scorecard.thresholds(),
            "fit": self.fit,
        }

    def files(self) -> dict[str, pd.DataFrame]:
        """The tables that the command line writes, by file name."""
        return {
            "scores.csv": self.predictions,
            "woe.csv": self.scorecard.table().rename(columns={"feature": self.kind.column}),
        }


@takes(
    IdentitySettings,
    log="A log, a DataFrame or files. It is a belief log if task is given, and otherwise a shopping log.",
    label="The column to predict, such as gender.",
    labels="A table keyed by person that has the column, or a mapping from person to class; by default, the log.",
)
def identify(
    log: Log | Source,
    label: str,
    *,
    labels: Source | pd.Series | Mapping[Any, Any] | None = None,
    **options: Any,
) -> Identification:
    """Estimate people's weights or parameters from their choices alone, and test how well those predict a label.

    Classes with more data than others are first cut down to the same amounts, since estimates show how much data
    they come from.
    """
    settings = IdentitySettings(**options)
    permutations, folds, seed, progress = (
        settings.permutations,
        settings.folds,
        settings.seed,
        settings.progress,
    )
    whole, kind = read_log(log, settings)
    learner, scorecard = make_classifier(settings, seed, logs=not kind.ranked), make_scorecard(settings)
    found = label_people(whole, label, labels)
    if found.unlabelled:
        whole = whole.select_people(whole.people.isin(found.classes.index))
    people = np.arange(len(whole.people))
    by_amount = CrossValidation(LogDiscriminant(), found.classes, people, folds, seed)
    used = whole.select(equal_amounts(whole, by_amount.codes, seed))
    if settings.unit == "session":
        units, person = np.arange(len(used.lengths)), used.session_person
        index = pd.MultiIndex.from_frame(used.sessions.astype(str))
    else:
        units, person, index = used.session_person, people, used.people

    estimates = fit_units(used, units, settings, seed, progress)
    weights, shares = (table.set_axis(index) for table in (estimates.values, estimates.baseline))
    validation = CrossValidation(learner, found.classes, person, folds, seed)
    # Bins need no common scale, and woe.csv is then in the estimates' own units.
    as_features = pd.DataFrame.to_numpy if isinstance(learner, WeightsOfEvidence) else kind.scaled
    held_out = validation.evaluate(as_features(weights), permutations, f"Testing {kind.estimates}", progress)
    optimism = {_name(learner): (held_out.auroc, *map(np.mean, validation.in_sample(as_features(weights))))}
    if SCORECARD not in optimism:
        binned, values = CrossValidation(scorecard, found.classes, person, folds, seed), weights.to_numpy()
        optimism[SCORECARD] = tuple(map(np.mean, (binned.aurocs(values), *binned.in_sample(values))))
    pages = _differences(weights, kind, found, seed)
    if shares.columns.equals(weights.columns):
        pages["differs_in_shares"] = _differences(shares, kind, found, seed)["differs"]
    return Identification(
        labels=found,
        settings=settings,
        kind=kind,
        weights=weights,
        held_out=held_out,
        shares=validation.evaluate(as_features(shares), permutations, f"Testing {kind.baseline}", progress),
        amount=by_amount.evaluate(amounts(whole), permutations, f"Testing the {AMOUNT}", progress),
        events_used=len(used) / len(whole),
        pages=pages,
        scorecard=scorecard.fit(weights, validation.classes[validation.codes[person]]),
        optimism=pd.DataFrame(optimism, ["held_out", "in_sample", "in_sample_random"]).T.rename_axis("model"),
        repeats=validation.repeats,
        fit=estimates.fit,
    )


def _differences(table: pd.DataFrame, kind: Kind, labels: Labels, seed: int) -> pd.DataFrame:
    scaled = pd.DataFrame(kind.scaled(table), table.index, table.columns)
    return page_differences(_per_person(scaled), labels.classes, seed)


def _per_person(weights: pd.DataFrame) -> pd.DataFrame:
    return weights.groupby("person", sort=False).mean() if weights.index.nlevels > 1 else weights


def _name(classifier: Any) -> str:
    name = type(classifier).__name__
    return {"WeightsOfEvidence": SCORECARD, "LogDiscriminant": "linear discriminant"}.get(name, name)
