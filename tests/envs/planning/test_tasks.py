"""Reading moves and logs, and the two environments."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import revealed
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import Planner
from tests.agents.planning.oracles import dense_transitions, log_of, moves_of, random_task

SITE = moves_of(
    ("home", "cart", "cart"), ("home", None, None), ("cart", "home", "home"), ("cart", "paid", "paid"),
    columns=("state", "next", "type"),
)  # fmt: skip
UNCERTAIN = ("state", "action", "next", "probability")


@pytest.mark.parametrize(
    "task", [random_task(0), revealed.site_task(attributes=True)], ids=["actions", "links"]
)
def test_a_task_comes_back_from_its_file(task, tmp_path):
    task.to_frame().to_csv(tmp_path / "moves.csv", index=False)
    again = revealed.read_moves(tmp_path / "moves.csv", like=task)
    reward = dict(zip(task.terms, np.linspace(-1, 1, len(task.terms)), strict=True))
    ours, theirs = (revealed.solve_mdp(each, reward, discount=0.7).policy for each in (task, again))
    np.testing.assert_allclose(theirs[ours.index], ours)


def test_numbered_states_saved_by_pandas_are_the_same_states(tmp_path):
    moves_of((1, 2, 1), (2, 1, 1), (2, None, None)).to_csv(tmp_path / "moves.csv", index=False)
    assert "2.0" in (tmp_path / "moves.csv").read_text()
    assert list(revealed.read_moves(tmp_path / "moves.csv").states) == ["1", "2"]


def test_text_columns_give_a_term_for_each_value():
    assert revealed.read_moves(SITE).terms == ("cart", "home", "paid")
    two = revealed.read_moves(SITE.assign(shade=["dark", None, "light", "dark"]))
    assert two.terms == ("type=cart", "type=home", "type=paid", "shade=dark", "shade=light")


def test_switches_are_one_term_and_saved_row_numbers_none():
    task = revealed.read_moves(SITE.assign(toll=[True, False, False, True], **{"Unnamed: 0": range(4)}))
    assert task.terms == ("cart", "home", "paid", "toll")
    assert task.move_features[:, [3]].sum() == 2


def test_an_accent_is_one_letter_however_it_is_stored():
    assert list(revealed.read_moves(moves_of(("caf\u00e9", "cafe\u0301", 1))).states) == ["caf\u00e9"]


def test_rounded_probabilities_are_rescaled():
    task = revealed.read_moves(moves_of(*[("a", "go", state, 0.333) for state in "abc"], columns=UNCERTAIN))
    np.testing.assert_allclose(task.move_probability, 1 / 3)


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        (
            moves_of(("a", "go", "a", 0.5), ("a", "go", "b", 0.4), columns=UNCERTAIN),
            "'a', action 'go'.* sum to 0.9",
        ),
        (moves_of(("a", "go", "a", 1.5), ("a", "go", "b", -0.5), columns=UNCERTAIN), "1.5.* from 0 to 1"),
        (
            moves_of(("a", "b", 0.5), ("a", "c", 0.5), columns=("state", "next", "probability")),
            "need an action column",
        ),
        (moves_of(("a", "b", 1), ("a", "b", 1)), "row 1.*List the move once"),
        (moves_of(("a", "b", 1), ("b", "a", None)), "cost.*write 0"),
        (moves_of(("a", "b", 1), (None, "a", 1)), "needs a state"),
    ],
)
def test_bad_moves_are_refused_by_place(moves, message):
    with pytest.raises(ValueError, match=message):
        revealed.read_moves(moves)


def test_dense_and_sparse_arrays_give_one_task():
    transition = np.random.default_rng(0).dirichlet(np.ones(4), (4, 2))
    transition[3, 1] = 0
    features = np.arange(8.0).reshape(4, 2)
    for given in (transition, [sparse.csr_array(transition[:, action]) for action in range(2)]):
        task = revealed.mdp_from_arrays(given, features)
        np.testing.assert_allclose(dense_transitions(task)[:, :-1], transition.reshape(8, 4)[:7])
        np.testing.assert_allclose(task.features.toarray(), features.repeat(2, axis=0)[:7])
    transition[1, 0] *= 0.5
    with pytest.raises(ValueError, match=r"state '1', action '0'.* sum to 0\.5"):
        revealed.mdp_from_arrays(transition, features)


def actions_in(log, moves=SITE, horizon=None):
    task = revealed.read_moves(moves, horizon=horizon)
    return list(task.actions[task.choice_action[observe(log, Planner(task)).choice]])


def test_actions_follow_from_the_next_row():
    assert actions_in(log_of("home cart home")) == ["cart", "home", "(end)"]
    assert actions_in(log_of("home cart", "home cart paid")) == ["cart", "cart", "paid"]
    assert actions_in(log_of("cart home", goal="home")) == ["home"]
    assert actions_in(log_of("home cart home"), horizon=2) == ["cart", "home"]
    assert actions_in(log_of("home cart home", action=[None, "home", "cart"])) == ["cart", "home", "cart"]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (
            log_of("home cart", "home paid"),
            "'p1', session '0', step 0: .*no move from the state 'home' .* 'paid'",
        ),
        (log_of("home shop"), "step 1: the state 'shop' is not in"),
        (log_of("home cart", action=["cart", "fly"]), "step 1: the state 'cart' has no action 'fly'"),
        (log_of("cart home", action=["paid", None]), "step 0: the action 'paid' has no move"),
        (log_of("home cart home", goal="cart"), "step 1: the session goes on after"),
        (log_of("home cart", goal=["cart", "paid"]), "step 1: the goal changes"),
        (log_of("home cart", goal="moon"), "the goal 'moon' is not in"),
        (
            log_of("home cart paid", goal="island"),
            "step 0: the goal 'island' cannot be reached from the state 'home'",
        ),
        (log_of("paid"), "no decisions"),
    ],
)
def test_what_the_task_does_not_allow_is_refused_by_place(log, message):
    with pytest.raises(ValueError, match=message):
        actions_in(log, pd.concat([SITE, moves_of(("island", "home", "home"), columns=SITE.columns)]))


def test_an_ambiguous_step_asks_for_the_action():
    moves = moves_of(("a", "walk", "b", 1), ("a", "run", "b", 1), columns=UNCERTAIN)
    with pytest.raises(ValueError, match="more than one action from the state 'a'"):
        actions_in(log_of("a b"), moves)


def test_cut_records_get_kaplan_and_meier_s_estimate():
    log = log_of("home", "home cart", "home cart home", "home cart home cart")
    observed = observe(log, Planner(revealed.read_moves(SITE))).sessions.observed[0]
    np.testing.assert_allclose(observed, [1, 1, 2 / 3, 2 / 3, 0])


@pytest.mark.parametrize("outcomes", [3, 10])
def test_the_environment_moves_and_pays_as_the_task_says(outcomes):
    task, count = random_task(3, states=12, outcomes=outcomes), 20_000
    env = gym.make_vec("revealed/FiniteMDP-v0", count, task=task, reward={"t1": 2.0}, start="s2")
    env.reset(seed=0)
    states, rewards, terminated, *_ = env.step(np.ones(count, dtype=int))
    choice = task.choice_offsets[2] + 1
    shares = np.bincount(np.where(terminated, task.end, states), minlength=task.end + 1) / count
    np.testing.assert_allclose(shares, dense_transitions(task)[choice], atol=5 * 0.5 / np.sqrt(count))
    assert rewards.mean() == pytest.approx(
        2 * task.features[choice, 1], abs=5 * rewards.std() / np.sqrt(count)
    )


def test_masked_actions_are_replaced_or_refused():
    links = pd.concat([SITE, moves_of(("cart", None, None), columns=SITE.columns)])
    env = gym.make("revealed/SiteGraph-v0", links=links, reward={"cart": 1.5}, render_mode="ansi")
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 0]
    assert env.render().splitlines() == ["step 0 of 200: at home", "  0: -> cart", "  1: -> (end)"]
    assert env.step(2)[1:3] == (1.5, False)
    strict = gym.make("revealed/SiteGraph-v0", links=links, reward={}, masked="refuse")
    strict.reset()
    with pytest.raises(ValueError, match="'home' has no action 2"):
        strict.step(2)


def test_a_vector_environment_refuses_masked_actions_only_in_running_sessions():
    links = pd.concat([SITE, moves_of(("cart", None, None), columns=SITE.columns)])
    env = gym.make_vec("revealed/SiteGraph-v0", 2, links=links, reward={}, masked="refuse")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="'home' has no action 2"):
        env.step([0, 2])
    states, _, ended, _, _ = env.step([0, 1])  # the refused step moved nobody
    assert (env.unwrapped.task.states[states].tolist(), ended.tolist()) == (["cart", "home"], [False, True])
    assert env.step([2, 2])[2].tolist() == [
        True,
        False,
    ]  # the second action is ignored, as its session restarts


@pytest.mark.parametrize(
    "options",
    [
        {"goal": "r3c3", "steps": 9},
        {"task": revealed.grid_task(3, blocks=2, horizon=4)},
        {"task": "FrozenLake-v1"},
    ],
)
def test_a_vector_of_one_is_the_single_environment(options):
    native = gym.make_vec("revealed/FiniteMDP-v0", 1, **options)
    single = gym.make("revealed/FiniteMDP-v0", **options)
    state = native.reset(seed=1)[0]
    assert single.reset(seed=1)[0] == state
    endings = 0
    for action in np.random.default_rng(0).integers(4, size=60):
        outcome = single.step(action)
        assert [part[0] for part in native.step(np.array([action]))[:4]] == list(outcome[:4])
        if any(outcome[2:4]):
            endings += 1
            single.unwrapped.np_random.random()  # the vector form draws for the step that it ignores
            assert [part[0] for part in native.step(np.array([0]))[:4]] == [
                single.reset()[0],
                0,
                False,
                False,
            ]
    assert endings > 2


def test_every_page_of_a_generated_shop_can_be_reached():
    for seed, pages in enumerate((12, 41, 500)):
        task = revealed.site_task(pages, seed=seed)
        going = task.move_next < task.end
        links = (task.choice_state[going], task.move_next[going])
        graph = sparse.csr_array((np.ones(going.sum()), links), (pages, pages))
        assert len(sparse.csgraph.breadth_first_order(graph, 0)[0]) == pages
        assert len(revealed.redesign(task, 5, seed=seed).move_next) == len(task.move_next) + 5


def test_a_recorded_agent_s_log_fits_its_task():
    log = revealed.rollout_planning(
        lambda states, masks: np.full(len(states), 2), "FrozenLake-v1", sessions=30
    )
    decisions = observe(log, Planner(revealed.mdp_from_gymnasium("FrozenLake-v1")))
    assert len(decisions) == len(log) - 30
    assert set(log.table["action"].dropna()) == {"2"}
