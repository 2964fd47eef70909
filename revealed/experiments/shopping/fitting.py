"""From any log to each person's weights, by the reward and method asked for, or the reward that suits it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from revealed.core.arrays import FloatArray
from revealed.core.options import gather, takes
from revealed.core.plugins import load_plugin
from revealed.core.progress import Progress, silent
from revealed.envs.shopping.browsing_features import Feature, page_features
from revealed.envs.shopping.task import REWARDS, ShoppingTask
from revealed.experiments.shopping.settings import POOLED_METHODS, Method, PooledFitSettings, Reward
from revealed.irl.inference.tuning import JOINT_PEOPLE
from revealed.irl.shopping.browsing.fit import fit_browsing, fit_site
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.grid.fit import fit_grid
from revealed.irl.shopping.held_out import HeldOutLoss, Split, score_predictions, split_log
from revealed.irl.shopping.origin import Origin
from revealed.irl.shopping.pooled import PooledFit, fit_pooled
from revealed.irl.shopping.protocol import fit_with
from revealed.logs.events import ShoppingLog
from revealed.logs.reading import Source, read_shopping_log


@takes(
    PooledFitSettings,
    log="The clicks: a log, a DataFrame, a path or a list of paths.",
    features="Page features of your own for the browsing reward, by name (docs/browsing.md).",
    brief="Stop any sampling after a short run. Its estimates serve for predictions, but its intervals are rough.",
)
def fit_shopping(
    log: ShoppingLog | Source,
    *,
    reward: Reward | Literal["planning"] | None = None,
    method: Method | str = "bayes",
    max_views: int | None = None,
    granularity: int = 20,
    by: str | None = None,
    segments: Literal["auto"] | int = 1,
    features: Mapping[str, Feature] | None = None,
    brief: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> ShoppingFit:
    """Estimate each person's weights for the types of page, from their clicks."""
    if features:
        page_features(features)
        if reward not in (None, "browsing") or method != "bayes":
            raise ValueError("features belong to the browsing reward, and its method is bayes.")
        reward = "browsing"
    settings = gather(PooledFitSettings, locals())
    if reward == "planning":
        raise ValueError(
            "The planning reward gives rewards on a site, not page weights. In Python, take "
            "site = site_from_clicks(log), and then fit_planning(site.log, site.task)."
        )
    log = read_shopping_log(log)
    if len(log.pages) < 2:
        raise ValueError(
            f"The log has only one page type, {log.pages[0]!r}, and weights compare two or more."
        )
    settings.check_pooling(log)
    task = ShoppingTask(log.pages, max_views or ShoppingTask.max_views)
    origin = Origin(source=log, task=task, options=vars(settings), features=features or {}, reason="as asked")
    if reward is None:
        origin = _with_reward(origin, seed, progress)
    fit = _estimate(origin, log, seed, progress, by=settings.by, segments=settings.segments, brief=brief)
    if isinstance(fit, PooledFit):
        origin = replace(origin, task=fit.task)
    return replace(fit, origin=origin)


def refit(
    origin: Origin, log: ShoppingLog, seed: int, progress: Progress = silent, *, brief: bool = False
) -> ShoppingFit:
    """Run the estimator that ``origin`` describes on another ``log``, with no groups or segments."""
    return replace(_estimate(origin, log, seed, progress, brief=brief), origin=replace(origin, source=log))


def held_out_loss(origins: list[Origin], seed: int, progress: Progress = silent) -> HeldOutLoss | None:
    """Fit each estimator again on part of their log, and score it on the rest. None if the log is too small."""
    split = split_log(origins[0].log, seed)
    if split is None:
        return None
    predictions = {}
    for done, origin in enumerate(origins):
        progress("Predicting held-out clicks", done, len(origins))
        predictions[origin.model_name] = _held_out_chances(origin, split, seed)
    progress("Predicting held-out clicks", len(origins), len(origins))
    return score_predictions(split, predictions)


def _estimate(
    origin: Origin,
    log: ShoppingLog,
    seed: int,
    progress: Progress,
    *,
    by: str | None = None,
    segments: Literal["auto"] | int = 1,
    brief: bool = False,
) -> ShoppingFit:
    method, options = origin.options["method"], origin.options
    if origin.model_name == "browsing":
        return fit_browsing(
            log, features=origin.features, by=by, segments=segments, brief=brief, seed=seed, progress=progress
        )
    if method in POOLED_METHODS:
        return fit_pooled(
            log,
            method,
            max_views=options["max_views"],
            by=by,
            segments=segments,
            brief=brief,
            seed=seed,
            progress=progress,
        )
    if method == "grid":
        return fit_grid(log, origin.task, granularity=options["granularity"], seed=seed, progress=progress)
    return fit_with(load_plugin(method), method, log, origin.task, seed)


def _with_reward(origin: Origin, seed: int, progress: Progress) -> Origin:
    candidates = {reward: replace(origin, options={**origin.options, "reward": reward}) for reward in REWARDS}
    if origin.options["method"] != "bayes":
        return replace(candidates["satiation"], reason="the only one that it can fit")
    held_out = held_out_loss(list(candidates.values()), seed, progress)
    if held_out is None:
        return replace(candidates["satiation"], reason="since the log is too small to compare the two")
    (best, least), (other, more) = held_out.losses[list(REWARDS)].sort_values().items()
    reason = f"which loses {least:.3f} nats a click on {held_out.description}, against {more:.3f} for {other}"
    return replace(candidates[best], reason=reason, held_out=held_out)


def _held_out_chances(origin: Origin, split: Split, seed: int) -> FloatArray:
    """Fit only as much of the model as it takes to predict ``split.test``."""
    if origin.model_name == "browsing":
        return fit_site(split.train, features=origin.features, seed=seed).probabilities(split.test)
    train = split.train
    if origin.options["method"] in POOLED_METHODS:  # more people would hardly change the population
        train = train.select_people(np.random.default_rng(seed).permutation(len(train.people)) < JOINT_PEOPLE)
    fit = _estimate(origin, train, seed, silent, brief=True)
    return replace(fit, origin=replace(origin, source=train)).chances(split.test)
