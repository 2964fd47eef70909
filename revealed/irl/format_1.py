"""Fits as release 0.2.0 saved them: nested dicts, in a layout for each task. Each function makes today's object.

``own_code`` gives the user's models and features again, as it does for the present format.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from revealed.agents.belief.catalogue import saved_model
from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import LAPSE, RATIONALITY, STICKINESS, Rules
from revealed.agents.belief.learners import LATENT, MODELS
from revealed.agents.belief.learners.reversal import Reversal
from revealed.agents.model import Model
from revealed.agents.planning.decisions import SessionDesign
from revealed.agents.planning.hierarchical import PooledPlanners
from revealed.agents.planning.model import Optimal
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import Singles
from revealed.envs.belief.task import BeliefTask
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.archive import OwnCode
from revealed.irl.baselines import Baselines
from revealed.irl.belief.comparison import BeliefComparison
from revealed.irl.belief.information import Information
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.fit import Fit, Origin
from revealed.irl.inference.convergence import Convergence
from revealed.irl.inference.draws import Draws, end_to_end
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.hierarchy import Hierarchy
from revealed.irl.inference.labels import Levels
from revealed.irl.inference.marginal.people import Past
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.people import Summaries
from revealed.irl.inference.posterior import Posterior
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.tuning import LINKED_DRAWS
from revealed.irl.planning.baselines import ChoiceCounts
from revealed.irl.planning.estimate import RewardEstimate, RewardNetwork
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.identification import Identifiability
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.browsing.goal import FittedGoal
from revealed.irl.shopping.browsing.layout import TermLayout
from revealed.irl.shopping.browsing.people import Memory
from revealed.irl.shopping.browsing.terms import Deviations
from revealed.irl.shopping.choice_rule import rule_model
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.grid.fit import GridFit
from revealed.irl.shopping.grid.search import SessionSearch
from revealed.irl.shopping.markov import ClickCounts
from revealed.irl.shopping.pooled import PooledFit
from revealed.irl.shopping.softmax_choices import SoftmaxChoices
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.symbols import Coding

Saved = dict[str, Any]


def _with(made: Any, **cached: Any) -> Any:
    """Fill in the cached properties that would need the log."""
    vars(made).update(cached)
    return made


def _pick(saved: Saved, *names: str) -> Saved:
    return {name: saved[name] for name in names}


def _outline(saved: Saved, kind: str = "") -> LogOutline:
    person, session = (
        pd.Categorical.from_codes(saved[codes], pd.Index(saved[names], dtype=str))
        for codes, names in (("session_person", "people"), ("session_codes", "session_names"))
    )
    sessions, reader_state = pd.DataFrame({"person": person, "session": session}), None
    if "precedent" in saved:
        settled = json.loads(saved["precedent"])
        codings = tuple(Coding(**coding | {"names": tuple(coding["names"])}) for coding in settled["codings"])
        reader_state = ReaderState(LogOptions(**settled["options"]), codings)
    pages = tuple(saved["pages"])
    kind = kind or ("shopping" if pages else "belief")
    return LogOutline(
        sessions, saved["lengths"], saved["last_steps"], pages, reader_state, saved.get("ends"), kind
    )


def _origin(outline: Saved, world: object) -> Origin:
    kind = "planning" if isinstance(world, FiniteMDP) else ""
    return _with(Origin(world=world), outline=_outline(outline, kind))  # type: ignore[no-any-return]


def _formula(saved: Saved | None, shares: Any) -> Formula:
    if not saved:
        return Formula()
    levels = Levels(**_pick(saved, "label", "within", "names"), shares=shares, fitted=saved.get("fitted"))
    name = levels.label
    return Formula({name: levels}, [(name,)], pd.DataFrame({name: range(len(shares))}), shares)


def _posterior(saved: Saved, model: Model) -> Posterior:
    if saved["parameters"] != model.names:
        raise ValueError(
            f"The fit has the parameters {saved['parameters']}, and this model has {model.names}."
        )
    posterior = Posterior(
        hierarchy=Hierarchy(model, _formula(saved["levels"], saved["level_shares"]), saved["segments"]),
        outline=_outline(saved["outline"]),
        draws=Draws(*_pick(saved["draws"], "vector", "shares", "scores", "components", "at").values()),
        summaries=Summaries(
            **{name.replace("score", "position"): each for name, each in saved["summaries"].items()}
        ),
        quadratic=Quadratic(**saved["quadratic"]),
        convergence=Convergence(**saved["convergence"]),
        linked=None,
        **_pick(saved, "segmented", "states", "like"),
    )
    return posterior if posterior.joint else replace(posterior, linked=normal_draws(posterior))


def normal_draws(posterior: Posterior) -> Singles:
    """Stand in for the draws of a large log's people, which were not saved, by their normal approximations."""
    population, rng = posterior.hierarchy.population, np.random.default_rng(0)
    positions = posterior.summaries.position_mean[:, None].repeat(LINKED_DRAWS, axis=1)
    own = slice(population.personal)
    prior = population.moments(posterior.draws.mean.vector)[1][0] ** 2  # these fits have no correlations
    root = np.linalg.cholesky(posterior.quadratic.information[:, own, own] + prior)
    positions[..., own] += rng.standard_normal(positions[..., own].shape) @ np.linalg.inv(root)
    typical = population.typical_positions(end_to_end(posterior.draws.vector)).mean(axis=(1, 2))
    return np.asarray(positions + rng.choice(typical, LINKED_DRAWS) - typical.mean(axis=0), dtype=np.float32)


def _model(saved: Saved, own_code: OwnCode) -> Fit:
    return _posterior(saved, own_code("", [{"name": name} for name in saved["parameters"]]))


def _shopping(saved: Saved, own_code: OwnCode) -> Fit:
    made, own, digest = saved["origin"], saved["own"], saved["origin"]["digest"]
    origin = _origin(digest["outline"], ShoppingTask(**made["task"]))
    common = saved["common"] | {"origin": origin, "reason": made["reason"]}
    fit: ShoppingFit
    match saved["kind"]:
        case "PooledFit":
            model = rule_model(own["rule"], _outline(digest["outline"]), own["given_views"])
            fit = PooledFit.of(_posterior(own["posterior"], model), **common)
        case "BrowsingFit":
            fit = BrowsingFit(
                estimate=_site(own["model"], own_code),
                deviations=Deviations(**own["deviations"]),
                memory=Memory(**own["memory"] | {"past": Past(*own["memory"]["past"])}),
                goal=own["goal"] and FittedGoal(**own["goal"]),
                **_pick(own, "terms", "outliers", "reach", "people_behind_terms", "crawlers"),
                **common,
            )
        case "GridFit":
            ties = own["search"]["ties"]
            ties = np.frompyfunc(int, 1, 1)(ties) if ties.dtype == object else ties
            search = SessionSearch(**own["search"] | {"ties": ties})
            fit = GridFit(granularity=own["granularity"], search=search, **common)
        case _:
            fit = ShoppingFit(**common)
    if choices := saved["choices"]:
        scale = origin.world.max_views / len(origin.world.pages)
        noise = [
            [np.log(scale * each["rationality"]), logit(each["lapse"])]
            for each in (choices["own"], choices["pooled"])
        ]
        _with(fit, softmax_choices=SoftmaxChoices.of(origin.world, fit.weights, noise, choices["views"]))
    tables = [digest["chains"][name]["table"] for name in ClickCounts.names]
    return _with(fit, baselines=ClickCounts(tables, digest["endings"], digest["views"]))  # type: ignore[no-any-return]


def _site(saved: Saved, own_code: OwnCode) -> Any:
    terms = saved["layout"]
    pages, own = tuple(terms["pages"]), {name: own_code(name) for name in terms["own"]}
    paths = [(previous, current) for previous, current in terms["paths"]]
    layout = TermLayout(pages, terms["links"], paths, own, terms["units"], terms["level_shares"])
    tastes = Mixture(saved["tastes"][0], len(pages), saved["tastes"][1])
    formula = _formula(saved["levels"], terms["level_shares"])
    estimate = SiteEstimate(layout, saved["table"], tastes, formula, saved["leave"], saved["longest"])
    return _with(estimate, normals=saved["normals"])


def _belief(saved: Saved, own_code: OwnCode) -> Fit:
    name, told = saved["name"], saved["rules"]
    task = told["task"] and BeliefTask.read(told["task"])
    rules = Rules(**told | {"task": task, "unpaid": told["middle"] - told["span"] / 2})
    common = _pick(saved, "method", "converged", "stop_reason")
    common |= {"rules": rules, "origin": _origin(saved["outline"], task)}
    if name == LATENT:
        people = {person: BeliefModel(**tables) for person, tables in saved["people"].items()}
        tables = TabularFit(
            model=BeliefModel(**saved["tables"]), people=people, details=saved["details"], **common
        )
        fit = _with(tables, final_latents=saved["final_latents"])
    else:
        model = saved_model(name, rules, None if name in MODELS else own_code(name.rpartition(":")[2], []))
        # This learner's outliers were fitted under the priors that other learners have.
        if type(model.learner) is Reversal:
            model.parameters = [*model.parameters[:3], RATIONALITY, STICKINESS, LAPSE]
        fit = ParameterFit(model=model, posterior=_posterior(saved["posterior"], model), **common)
        _with(fit, fingerprint=None, **_pick(saved, "parameters", "population"))
    return _with(  # type: ignore[no-any-return]
        fit,
        comparison=BeliefComparison(
            *_pick(saved["comparison"], "nats", "trials", "covariance", "held_out").values()
        ),
        baselines=Baselines(**saved["baselines"]),
        information=Information(**saved["information"]),
    )


def _planning(saved: Saved, own_code: OwnCode) -> Fit:
    moves, found = saved["task"], saved["identification"]
    features = sparse.csr_array(tuple(moves["move_features"]), (len(moves["move_next"]), len(moves["terms"])))
    features.check_format()
    moves.update(
        move_features=features, terms=tuple(moves["terms"]), grid=moves["grid"] and tuple(moves["grid"])
    )
    planner, estimates = Planner(task := FiniteMDP(**moves)), []
    squares, counts = features.power(2).sum(axis=0), (features != 0).sum(axis=0)
    # That release measured the features over all moves.
    scales = np.sqrt(np.where(counts, squares / counts.clip(1), 1))
    for each in saved["estimates"]:
        if pooled := each["posterior"]:
            means, way = pooled["model"].pop("centre"), Optimal(soft=not pooled["model"].pop("noiseless"))
            model = PooledPlanners(planner, means, scales=scales, model=way, **pooled["model"])
            each["posterior"] = _posterior(pooled["stored"], model)
        each["network"] = each["network"] and RewardNetwork(**each["network"])
        estimates.append(RewardEstimate(model=Optimal(each.pop("soft")), **each))
    span, starts = found["discount_range"] and tuple(found["discount_range"]), saved["sessions"]["starts"]
    fit = PlanningFit(
        planner=planner,
        estimate=estimates[0],
        alternatives=estimates[1:],
        identification=Identifiability(**found | {"discount_range": span}),
        profile=dict(saved["profile"]),
        scales=scales,
        sessions=SessionDesign(pd.DataFrame({"step": 0, **starts}), {0: saved["sessions"]["observed"]}),
        origin=_origin(saved["outline"], task),
        **_pick(saved, "method", "notes"),
    )
    return _with(fit, baselines=ChoiceCounts(task, saved["counts"]))  # type: ignore[no-any-return]


MIGRATIONS: dict[str, Callable[[Saved, OwnCode], Fit]] = {
    "model": _model,
    "shopping": _shopping,
    "belief": _belief,
    "planning": _planning,
}
