"""A user's own shopping model acts and is fitted by one rule."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import revealed
from revealed import Parameter
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.click_model import ClickModel
from revealed.envs.shopping.task import PAGES
from tests.agents.shopping.test_likelihoods import slopes
from tests.irl.shopping.oracles import make_log, make_task
from tests.tasks.shopping.own_models import Curious, Relative, Sticky

LOG = make_log([[[0, 1, 0, 2, 2], [1]], [[2, 0, 1]]])


@pytest.fixture(scope="module")
def validation():
    agent = own(parameters=[Parameter("stickiness", 2.5)])  # far from the prior's centre
    return revealed.validate_shopping(agent=agent, model=Sticky, people=24, pages=4, brief=True)


@pytest.mark.parametrize("shopper", [Sticky(), Curious(), Relative()], ids=lambda each: type(each).__name__)
def test_it_acts_by_the_likelihood_with_which_it_is_fitted(shopper):
    model, sessions = ClickModel(PAGES[:3], 4, shopper), 20_000
    scores = model.centre + np.random.default_rng(0).normal(0, 0.5, len(model.names))
    scores[model.names.index("lapse")] = -1
    weights, others = model.people(scores[None])
    lengths, rng = np.full(sessions, 3), np.random.default_rng(0)
    clicks = shoppers.play(
        make_task(), shopper, weights.repeat(sessions, axis=0), lengths, rng, **others.iloc[0]
    )
    paths = model.sequences(make_log([[path] for path in np.ndindex(3, 3, 3)]))
    chances = np.exp(model.likelihood(paths)(np.tile(scores, (1, 27, 1)))[0][0])
    counts = np.bincount(clicks.reshape(-1, 3) @ [9, 3, 1], minlength=27)
    assert stats.chisquare(counts, sessions * chances).pvalue > 0.001


@pytest.mark.parametrize("max_views", [4, None])
@pytest.mark.parametrize("shopper", [Sticky(), Curious()], ids=["sticky", "curious"])
def test_its_gradient_is_that_of_its_probabilities(shopper, max_views):
    model = ClickModel(PAGES[:3], max_views, shopper)
    model.sharpest, sequences = 5.0, model.sequences(LOG)
    scores = model.centre + np.random.default_rng(0).normal(0, 0.7, (3, 2, len(model.names)))
    literal = revealed.Model.likelihood(model, sequences)
    value, gradient = model.likelihood(sequences)(scores)
    np.testing.assert_allclose(value, literal(scores)[0])
    np.testing.assert_allclose(gradient, slopes(lambda x: literal(x)[0], scores), rtol=1e-4, atol=1e-4)


def test_where_one_weight_moves_other_pages_the_shortcut_to_the_gradient_is_not_taken():
    model = ClickModel(PAGES[:3], 4, Relative())
    assert model.likelihood(model.sequences(LOG))(np.tile(model.centre, (1, 2, 1)))[1] is None


def test_a_continued_session_remembers_its_views_and_its_last_page():
    model = ClickModel(PAGES[:3], 4, Sticky())
    whole, scores = model.sequences(make_log([[[0, 1, 1, 2]]])), model.centre[None, None]
    late = replace(
        model.sequences(make_log([[[1, 2]]])), states=model.final_states(whole.first(2), scores[0])
    )
    np.testing.assert_allclose(model.probabilities(late, scores), model.probabilities(whole, scores)[:, 2:])


def test_its_parameter_comes_back_and_it_beats_the_softmax_shopper(validation):
    fit, truth = validation.fit, validation.cohort.people["stickiness"]
    assert fit.typical["stickiness"] == pytest.approx(2.5, abs=4 * 0.7 / 24**0.5)  # spread and noise
    assert validation.scores["stickiness_error"] < validation.scores["stickiness_error_prior"]
    assert np.corrcoef(fit.people["stickiness"], truth)[0, 1] > 0.5  # it is 0 ± 0.2 by chance
    assert list(fit.compare().nats)[:3] == ["sticky", "satiation", "browsing"]
    assert fit.compare().beats("sticky", "satiation")


def test_its_twin_stays_as_often_as_its_log_even_once_saved(validation, tmp_path):
    def stays(log):
        same = (log.clicks == np.roll(log.clicks, 1)) & (log.positions > 0)
        return same.reshape(len(log.people), -1).mean(axis=1)

    saved = validation.fit.save(tmp_path)
    twin, real = revealed.load_fit(saved, model=Sticky).simulate(500), stays(validation.cohort.log)
    assert stays(twin.log).mean() == pytest.approx(real.mean(), abs=4 * stats.sem(real))
    assert stays(revealed.simulate_shopping(pages=4).log).mean() < real.mean() - 4 * stats.sem(real)
    assert twin.people["stickiness"].std() > 0.2
    with pytest.raises(ValueError, match="your own model, sticky"):
        revealed.load_fit(saved)


def test_a_rival_of_ones_own_joins_the_comparison(validation):
    fit = revealed.fit_shopping(validation.cohort.log, method="grid", rivals=[Sticky])
    assert fit.compare().beats("sticky", "grid")


def test_a_shared_parameter_is_everyones_and_the_weights_are_any_agents():
    cohort = revealed.simulate_shopping(agent=Curious)
    assert cohort.people[["power", "novelty"]].nunique().tolist() == [1, 30]
    assert cohort.weights.equals(revealed.simulate_shopping().weights)


def test_a_built_in_shopper_is_a_model_and_stays_itself():
    for shopper in shoppers.softmax, shoppers.greedy, shoppers.soft_optimal, shoppers.random:
        assert isinstance(shopper, revealed.ShoppingModel)
        assert pickle.loads(pickle.dumps(shopper)) is copy.deepcopy(shopper) is shopper


def own(**members):
    return type("Mine", (Sticky,), members)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": lambda situation: 0}, "can only act"),
        ({"model": 3}, "is no shopper"),
        ({"model": "sticky"}, "model must be one of softmax"),
        ({"model": revealed.ShoppingModel}, "needs the method preferences"),
        ({"model": own(parameters=Parameter("stickiness", 0.0))}, "must be a list"),
        ({"model": own(parameters=[Parameter("lapse", 0.0)])}, "'lapse': that name is taken"),
        ({"model": own(parameters=[Parameter("home", 0.0)])}, "'home': that name is taken"),
        (
            {"model": own(preferences=lambda self, state, stickiness: stickiness)},
            r"indexed \[shopper, page\]",
        ),
        (
            {"model": own(preferences=lambda self, state, stickiness: state.rewards * np.nan)},
            "must be numbers",
        ),
        ({"model": Sticky, "method": "grid"}, "a setting of the method bayes"),
        ({"model": Sticky, "reward": "browsing"}, "takes the place of the browsing reward"),
        ({"rivals": "satiation,brwosing"}, "rivals must be one of"),
    ],
)
def test_a_faulty_model_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        revealed.fit_shopping(LOG, **options)
