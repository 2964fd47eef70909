"""From a log to each person's weights, by the reward and method asked for, or the reward that suits it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.progress import Progress, silent
from revealed.envs.shopping.browsing_features import page_features
from revealed.envs.shopping.task import REWARDS, ShoppingTask
from revealed.irl.baselines import chosen
from revealed.irl.comparison import Comparison
from revealed.irl.fit import Origin
from revealed.irl.held_out import SAMPLE_EVENTS, Predictor, split_log
from revealed.irl.inference.tuning import JOINT_PEOPLE
from revealed.irl.shopping.browsing.fit import fit_browsing, fit_site
from revealed.irl.shopping.browsing.goal import checked_goal
from revealed.irl.shopping.choice_rule import CLEAR, choose_rules, order_statistic
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.grid.fit import fit_grid
from revealed.irl.shopping.markov import ClickCounts
from revealed.irl.shopping.pooled import fit_pooled
from revealed.irl.shopping.protocol import fit_with
from revealed.irl.shopping.settings import POOLED_METHODS, FitSettings
from revealed.logs.events import ShoppingLog

SAMPLE_CELLS = 1_200_000
"""The most clicks × pages on which rewards are compared."""


def estimate(log: ShoppingLog, task: ShoppingTask, settings: FitSettings) -> ShoppingFit:
    """Fit the reward that ``settings`` name, or else the one that better predicts held-out people."""
    if settings.reward == "planning":
        raise ValueError(
            "The planning reward gives rewards on a site, not page weights. In Python, take "
            "site = site_from_clicks(log), and then fit_planning(site.log, site.task)."
        )
    page_features(settings.features or {})
    if settings.goal is not None:
        checked_goal(without_crawlers(log), settings.goal)
    reward, reason, held_out = settings.reward or "satiation", "as the options require", None
    if settings.reward is None and settings.method != "bayes":
        reason = "the only one that it can fit"
    elif settings.reward is None and not settings.model:
        held_out = compare_rewards(log, task, settings, REWARDS, settings.progress)
        reason = "since the log is too small to compare the two"
    rules: list[str] = []
    if held_out:
        reward, other = held_out.losses[list(REWARDS)].sort_values().index
        # Satiation shows in favourite pages that come early, or in clear planning. Where it does not, that model
        # cannot tell the weights from M, and its chains mix slowly.
        if reward == "satiation" and held_out.tied(reward, REWARDS) and not order_statistic(log) >= CLEAR:
            rules = choose_rules(log, settings.max_views, settings.seed)
            if rules != ["soft-optimal"]:
                reward, other = other, reward
        own, rival = held_out.losses[[reward, other]]
        reason = f"which loses {own:.3f} nats a click on {held_out.held_out}, against {rival:.3f} for {other}"
    fit = _run(log, task, replace(settings, reward=reward), rules)
    fit = replace(fit, reason=reason, held_out=held_out)
    rivals: Any = held_out.tied(reward, REWARDS) if held_out else ()
    for tied in rivals:
        rough = replace(settings, reward=tied, segments=1, brief=True)
        fit = fit.covering(_run(log, task, rough), f"the {tied} reward")
    return fit


def compare_rewards(
    log: ShoppingLog, task: ShoppingTask, settings: FitSettings, rewards: Sequence[Any], progress: Progress
) -> Comparison | None:
    """Fit each of ``rewards`` and any rivals on part of the log, and score them on the rest. None if it is too small.

    Rivals are fitted by hierarchical Bayes. A session's first click is not scored.
    """
    plain = replace(settings, by=None, reference=None, segments=1, goal=None, brief=True, progress=silent)
    candidates = [replace(plain, reward=reward) for reward in rewards]
    for rival in settings.listed_rivals():
        reward, model = (rival, None) if rival in REWARDS else (None, rival)
        features = settings.features if reward == "browsing" else None
        candidates.append(
            replace(plain, method="bayes", reward=reward, model=model, features=features, intents=1)
        )
    predictors: list[Predictor] = [partial(_predict, task, each) for each in candidates]
    room = min(SAMPLE_EVENTS, SAMPLE_CELLS // len(log.pages))
    split = split_log(log, log.positions > 0, "click", room)
    return split and split.compare(
        predictors, [lambda train, test, _: ClickCounts.of(train).chances(test)], progress
    )


def _run(
    log: ShoppingLog, task: ShoppingTask, settings: FitSettings, rules: Sequence[str] = ()
) -> ShoppingFit:
    method, seed = settings.method, settings.seed
    if method == "bayes" and settings.reward == "browsing":
        fit = fit_browsing(log, settings)
        return fit if settings.goal is None else fit.with_goal(settings.goal)
    if method in POOLED_METHODS:
        return fit_pooled(
            log, method, model=settings.model, rules=rules, max_views=settings.max_views, **settings.sampling
        )
    if method == "grid":
        return fit_grid(log, task, granularity=settings.granularity, seed=seed, progress=settings.progress)
    return fit_with(method, log, task, seed)


def _predict(
    task: ShoppingTask, settings: FitSettings, train: ShoppingLog, test: ShoppingLog, repeat: int
) -> pd.DataFrame:
    """Fit only as much of the model as it takes to predict ``test``."""
    settings = replace(settings, seed=settings.seed + repeat)
    if settings.method == "bayes" and settings.reward == "browsing":
        site = fit_site(train, settings)
        return pd.DataFrame({"browsing": chosen(site.probabilities(test), test.clicks)})
    if settings.method in POOLED_METHODS:  # more people would hardly change the population
        train = train.select_people(np.random.default_rng(0).permutation(len(train.people)) < JOINT_PEOPLE)
    fit = replace(_run(train, task, settings), origin=Origin(train, task))
    chances = chosen(fit.probabilities(test), test.clicks)
    if fit.posterior:
        # Few draws suit an outlier, and that noise costs a little at every click. Their evidence has it only once.
        person = test.session_person.repeat(test.lengths)
        lag = fit.posterior.evidence(test).to_numpy() - np.bincount(person, np.log(chances.clip(1e-300)))
        chances = chances * np.exp(lag / np.bincount(person))[person]
    return pd.DataFrame({fit.label: chances})
