from dataclasses import replace
from itertools import product

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, logsumexp, softmax

import revealed
from benchmarks.intent_sites import shop
from revealed.agents.shopping.browsing import action_chances
from revealed.agents.shopping.browsing_model import Browsing
from revealed.agents.shopping.return_visits import at_entry, earlier_shares
from revealed.envs.shopping.browsing import example_site
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.prediction import ImportanceSampler
from revealed.irl.shopping.browsing.estimate import click_sequences
from revealed.irl.shopping.browsing.intents import reordered
from revealed.irl.shopping.browsing.site import SiteFit
from revealed.logs.events import ShoppingLog

PAGES = tuple("abc")
SITE = example_site(PAGES, 4, np.random.default_rng(0), intents=3)
LOG = ShoppingLog.from_arrays(
    PAGES, np.array([0, 2, 2, 1, 1, 0, 2]), np.array([4, 1, 2]), np.array([0, 0, 1])
)


@pytest.fixture(scope="module")
def validation():
    return revealed.validate_shopping(
        reward="browsing", true_intents=2, people=200, sessions=3, steps=10, pages=4, seed=1
    )


@pytest.fixture(scope="module")
def few(validation):
    log = validation.cohort.log
    return log.select_people(np.arange(len(log.people)) < 12)


def log_chance(site, clicks, tastes, ends=False):
    """Sum over every path of intents, by the simulator's own rule. If the session ``ends``, so does each path."""
    actions = np.append(clicks, [len(site.pages)] * ends).astype(int)
    history, total = History.replay(site.pages, actions, np.array([len(actions)])), 0
    for path in map(np.array, product(range(len(site.chain)), repeat=len(actions))):
        chances = action_chances(site, site.utilities(history, path), tastes[None], history, site.longest)
        switches = site.chain.chances[history.current, np.roll(path, 1), path]
        total += switches.prod() * chances[np.arange(len(actions)), actions].prod()
    return np.log(total)


def test_a_persons_likelihood_is_the_sum_over_paths_of_intents():
    model, tastes = Browsing(SITE, np.zeros((1, 3))), np.random.default_rng(1).normal(size=(2, 3))
    sessions = np.split(LOG.clicks, LOG.offsets[1:-1])

    def exact(tastes):
        each = [log_chance(SITE, *pair) for pair in zip(sessions, tastes[LOG.session_person], strict=True)]
        return np.bincount(LOG.session_person, each)

    (value,), (gradient,) = model.likelihood(model.sequences(LOG))(tastes[None])
    assert value == pytest.approx(exact(tastes), abs=1e-4)
    slopes = [(exact(tastes + step) - exact(tastes - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert gradient == pytest.approx(np.transpose(slopes), abs=1e-4)
    last = softmax([log_chance(SITE, [*sessions[0][:-1], page], tastes[0]) for page in range(3)])
    assert model.probabilities(model.sequences(LOG), tastes[None])[0, 3] == pytest.approx(last, abs=1e-6)


def test_the_gradient_holds_where_tastes_drift_too():
    model, tastes = Browsing(SITE, np.zeros((1, 3)), 0.4), np.random.default_rng(1).normal(size=(1, 2, 3))
    choices = model.likelihood(model.sequences(LOG))

    def value(tastes):
        return choices.log_likelihood(tastes, np.exp(tastes))[0][0]

    slopes = [(value(tastes + step) - value(tastes - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert choices(tastes)[1][0] == pytest.approx(np.transpose(slopes), abs=1e-4)


@pytest.fixture(scope="module")
def search(few):
    """Three intents, part of the way to their mode."""
    one = SiteFit(click_sequences(few), few.pages, {}, Formula(), np.random.default_rng(0), brief=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("revealed.irl.inference.marginal.mode.MOST_ROUNDS", 2)
        site = one.with_intents(3)
    site.marginal.anchor()
    return site


def test_the_sites_gradient_matches_differences_and_is_the_sum_of_peoples_scores(search):
    marginal, rng = search.marginal, np.random.default_rng(0)
    point = rng.normal(0, 0.1, marginal.curvature.size)
    for part in np.split(
        np.arange(len(point)), [marginal.table.size, len(point) - len(marginal.dynamics.free)]
    ):
        step = 0.02 * rng.normal(size=len(point)) * np.isin(np.arange(len(point)), part)
        rise = (marginal.loss(point + step)[0] - marginal.loss(point - step)[0]) / 2
        assert rise == pytest.approx(marginal.loss(point)[1] @ step, abs=2e-3, rel=0.01)
    for batch in marginal.batches:
        assert np.sqrt(batch.copies) @ batch.scores() == pytest.approx(
            batch.gradient(batch.anchored), abs=1e-3
        )


def test_intents_in_another_order_behave_alike(search):
    marginal = search.marginal
    table, dynamics = reordered(search.layout, marginal.table, marginal.dynamics, np.array([2, 0, 1]))
    other = replace(marginal, table=table, dynamics=dynamics)
    before, after = (search.estimate(each).model.site for each in (marginal, other))
    tastes = [search.estimate(each).model.usual[0] for each in (marginal, other)]
    assert log_chance(after, [0, 2, 1], tastes[1], True) == pytest.approx(
        log_chance(before, [0, 2, 1], tastes[0], True)
    )
    first = marginal.dynamics.switching.chances[-1, 0]
    assert dynamics.switching.chances[-1, 0] == pytest.approx(first[[2, 0, 1]])


def test_the_sites_likelihood_is_the_simulators_with_leaving():
    log = ShoppingLog.from_arrays(PAGES, LOG.clicks, LOG.lengths, np.arange(3))
    site = SiteFit(
        click_sequences(log), PAGES, {}, Formula(), np.random.default_rng(0), brief=True
    ).with_intents(2)
    marginal, rng = site.marginal, np.random.default_rng(0)
    marginal.table += rng.normal(0, 0.2, marginal.table.shape)
    marginal.dynamics = marginal.dynamics.moved(rng.normal(0, 0.5, len(marginal.dynamics.free)))
    marginal.population = marginal.population.moved(-6 * (np.arange(len(marginal.population.free)) < 3))
    marginal.anchor()
    estimate, sessions = site.estimate_with_leaving(), np.split(log.clicks, log.offsets[1:-1])
    exact = [log_chance(estimate.twin_site, each, estimate.model.usual[0], ends=True) for each in sessions]
    assert np.sort(marginal.batches[0].anchored.values) == pytest.approx(np.sort(exact), abs=0.01)


def test_intents_their_rewards_and_their_timing_come_back(validation):
    scores = validation.scores
    assert (scores["intents_found"], validation.fit.converged) == (2, True)
    assert scores["intent_log_loss"] < 0.85 * scores["intent_log_loss_commonest"]
    assert scores["intent_reward_error"] < 0.7 * scores["intent_reward_error_one_reward"]
    assert scores["intent_coverage"] > 0.9 - 4 * np.sqrt(0.09 / 48)
    assert set(validation.fit.terms["intent"]) == {1, 2}


@pytest.mark.parametrize(
    "people", [{"drift": 0.8}, {"concentration": 0.7, "sessions": 1, "people": 600, "steps": 5}]
)
def test_people_who_only_differ_have_one_intent(people):
    fit = revealed.validate_shopping(**{"reward": "browsing", "people": 80, "pages": 4} | people).fit
    assert (len(fit.intents), fit.intent_chances(), "intent" in fit.terms) == (1, None, False)


def test_the_compiled_predictions_are_the_plain_ones(validation, few, monkeypatch):
    estimate = validation.fit.estimate
    people, compiled = estimate.people(estimate.sequences(few)), estimate.probabilities(few)
    monkeypatch.setattr(type(people), "average", ImportanceSampler.average)
    monkeypatch.setattr("revealed.irl.inference.tuning.CLIPPED", 1)
    # Only the compiled rule reweighs the draws by the person's staying, which says next to nothing of tastes.
    assert people.probabilities() == pytest.approx(compiled, abs=0.01)


def test_a_rows_intent_rests_on_no_later_row(validation, few):
    first = few.select((np.diff(few.session_person, prepend=-1) > 0).repeat(few.lengths))
    whole, cut = (validation.fit.intent_chances(log) for log in (first, first.select(first.positions < 3)))
    assert cut["chance"].to_numpy() == pytest.approx(whole["chance"][whole["step"] < 3], abs=1e-5)
    assert list(whole) == ["person", "session", "step", "intent", "chance"]
    assert whole["chance"].sum() == pytest.approx(len(first))


def test_a_saved_fit_goes_on_with_a_session_and_answers_alike(validation, tmp_path):
    log = validation.cohort.log
    last = (np.diff(log.session_person, append=-1) != 0).repeat(log.lengths) & (log.positions >= 3)
    fit = revealed.fit_shopping(log.select(~last), intents=2, brief=True, goal=log.pages[-1])
    saved = revealed.load_fit(fit.save(tmp_path))
    assert np.abs(saved.probabilities(log.select(last)) - fit.estimate.probabilities(log)[last]).mean() < 0.01
    whole = fit.intent_chances(log)["chance"].to_numpy()[last.repeat(2)]
    assert np.abs(saved.intent_chances(log.select(last))["chance"] - whole).mean() < 0.04
    question = {"page": log.pages[1], "factor": 2, "people": 500}
    assert saved.what_if(**question).equals(fit.what_if(**question))
    assert fit.intents.profiles["conversions"].sum() == pytest.approx(1)


def test_the_environment_switches_intents_as_the_simulator_does():
    count, weights = 6_000, np.ones(3) / 3
    env = gym.make_vec("revealed:revealed/Shopping-v0", count, reward=SITE.to_dict(), weights=weights)
    log = revealed.rollout_shopping(env, revealed.browsing_policy(env), sessions=1)
    seen = np.bincount(log.clicks[log.offsets[:-1][log.lengths > 1] + 1], minlength=3) / count
    exact = [logsumexp([log_chance(SITE, [one, page], np.zeros(3)) for one in range(3)]) for page in range(3)]
    assert seen == pytest.approx(np.exp(exact), abs=4 * 0.5 / count**0.5)


def test_a_twins_entries_are_the_mean_over_intents_and_return_visits(search):
    estimate = search.estimate_with_leaving()
    table = estimate.table.copy()
    table[search.layout.features.stop :] = np.random.default_rng(0).normal(0, 1, (3, 4))
    estimate = replace(estimate, table=table)

    def entries(site, added):
        logits = table[0] + site.entry + site.intents[:, -1, None, :-1] + table[-3] * estimate.earlier + added
        return site.chain.chances[-1, 0] @ softmax(logits, axis=2).mean(axis=1)

    exact = entries(estimate.model.site, at_entry(table[-3:], estimate.earlier))
    assert (
        np.abs(entries(estimate.twin_site, 0) - exact).sum()
        < np.abs(entries(estimate.model.site, 0) - exact).sum() / 2
    )


def test_an_intents_own_site_makes_its_choices():
    history = History.replay(PAGES, LOG.clicks, LOG.lengths)
    own, alone = (
        action_chances(site, site.utilities(history, intent), np.zeros(3), history, 99)
        for site, intent in [(SITE, 2), (SITE.of_intent(2), 0)]
    )
    assert alone == pytest.approx(own)


def test_earlier_shares_count_only_a_persons_own_earlier_sessions():
    assert earlier_shares(click_sequences(LOG), 3).tolist() == [[0, 0, 0], [0.25, 0.25, 0.5], [0, 0, 0]]


def test_a_link_is_not_credited_with_those_who_came_to_buy():
    rng = np.random.default_rng(0)
    site = shop("fixed", rng, jitter=0)
    fit = revealed.fit_shopping(site.log(20_000, rng), goal="paid")
    assert len(fit.intents) == 2
    assert fit.intents.profiles["first"][2] == pytest.approx(0.05, abs=0.02)
    for question in [("cart", 1.25, "product"), ("shipping", 0, None)]:
        found = fit.what_if(*question[:2], source=question[2]).loc["(conversions)"]
        truth, found = site.scaled(*question).conversion() / site.conversion() - 1, found / found["before"]
        assert found["change"] == pytest.approx(truth, abs=4 * found["standard_error"])
        assert -0.15 < found["lower"] < found["upper"] < 0.09

    # An account that the log does not rule out stretches the interval to its own answer.
    tied = replace(fit, rivals=[fit.rivals[0]._replace(ruled_out=False)])
    found = tied.what_if("cart", 1.25, source="product").loc["(conversions)"]
    assert found["upper"] / found["before"] > 0.12


def test_intents_that_a_log_hardly_shows_still_widen_the_interval():
    rng = np.random.default_rng(0)
    site = shop("fixed", rng, jitter=0)
    fit = revealed.fit_shopping(site.log(1_500, rng), goal="paid")
    found, alone = (
        each.what_if("cart", 1.25, source="product", people=10_000).loc["(conversions)"]
        for each in (fit, revealed.fit_shopping(fit.log, goal="paid", intents=1))
    )
    assert found["lower"] < alone["lower"] - 0.02 * alone["before"]


def test_an_event_is_likelier_under_the_intent_that_came_for_it():
    cohort = revealed.simulate_shopping(
        reward="browsing", true_intents=2, people=500, steps=10, pages=4, sessions=2
    )
    rng, log = np.random.default_rng(0), cohort.log
    intents = cohort.site.chain.draw(log.clicks, cohort.intents, rng)
    buys = (log.clicks == 1) & (rng.random(len(log)) < np.where(intents, 0.6, 0.05))
    views = log.to_frame().assign(event="page_view")
    rows = pd.concat([views, views[buys].assign(event="purchase")]).sort_index(kind="stable")
    goal = revealed.fit_shopping(rows.drop(columns="step"), goal="purchase", intents=2, brief=True).goal
    error = goal.deviations["intent"].std()
    assert goal.terms["intent"] == pytest.approx(logit(0.6) - logit(0.05), abs=4 * error)
    assert goal.terms["intent"] > 2 * error


def test_the_twin_of_a_real_shop_converts_as_its_log_does(real_data):
    fit = revealed.fit_shopping(real_data / "ga4" / "train.csv.gz", goal="confirmation")
    # The simulation's own noise is 1.5%.
    survey = revealed.make_twin(fit).simulator().survey
    assert survey.outcomes[-1] / fit.goal.rate == pytest.approx(1, abs=0.08 + 0.03)
    assert survey.reach[fit.reach[:-1] > 5_000] == pytest.approx(
        fit.reach[:-1][fit.reach[:-1] > 5_000] / fit.reach[-1], rel=0.04
    )
    assert fit.predict(real_data / "ga4" / "test.csv.gz").losses.iloc[0] < 1.194


def test_intents_are_refused_where_they_cannot_be_fitted():
    with pytest.raises(ValueError, match="Only the browsing reward"):
        revealed.fit_shopping(LOG, reward="satiation", intents=2)
    with pytest.raises(ValueError, match="Only browsing shoppers"):
        revealed.simulate_shopping(true_intents=2)
