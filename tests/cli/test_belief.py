import json
from pathlib import Path

import pandas as pd
import pytest

from revealed import simulate_belief

pytestmark = pytest.mark.usefixtures("rough_fits")

PLUGINS = """
import revealed

class World:
    def fit(self, log, task, seed):
        return revealed.BeliefModel(task.transition, task.emission)

class Broken:
    def fit(self, log, task, seed):
        return revealed.BeliefModel(2 * task.transition, task.emission)

class Coin:
    def reset(self, task, person, rng):
        self.rng = rng

    def act(self, seen):
        return self.rng.integers(2, size=len(seen))
"""


def read(path):
    return json.loads(Path(path).read_bytes())


def test_fitting_the_simulated_files_gives_what_validate_gives(cli):
    options, alone = (
        ("--states", 3, "--observations", 4, "--sessions", 3, "--missed", 0.05),
        ("--rivals", "none"),
    )
    assert cli("simulate", "belief", *options, "--out", "cohort").code == 0
    assert (
        cli("fit", "belief", "cohort/events.csv", "--task", "cohort/task.json", *alone, "--out", "fit").code
        == 0
    )
    validated = cli("validate", "belief", *options, *alone, "--out", "both")
    assert "kernel error" in validated.out
    assert read("fit/belief.json") == read("both/belief.json")
    assert read("cohort/task.json")["transition"] != read("cohort/truth.json")["transition"]
    assert len(pd.read_csv("fit/beliefs.csv")) == 3000
    assert {"kernel_error", "mse_uniform", "loss_true", "fisher_error"} < set(read("both/summary.json"))
    assert read("fit/summary.json")["fit"]["information"]["rank"] == 20
    assert "Directions that are not identified" in Path("fit/report.html").read_text()


def test_a_spreadsheet_with_its_own_words_is_fitted_and_predicted(cli):
    table = simulate_belief(task="reversal", people=3, steps=80, missed=0.1).log.to_frame()
    table["person"] = table["person"].cat.rename_categories(["$x$<script>", "007", "=1+1"])
    table["action"] = table["action"].map({0: "left", 1: "right"})
    table["observation"] = table["observation"].map({0: "-1", 1: "+1"})
    table[table["step"] < 60].to_csv("early.csv", index=False)
    table[table["step"] >= 60].to_csv("late.csv", index=False)
    quick = "--task", "reversal", "--rivals", "habit", "--max-iterations", 40
    run = cli("fit", "belief", "early.csv", *quick, "--test", "late.csv", "--out", "out")
    assert cli("predict", "out", "late.csv", "--out", "again").code == 0
    assert Path("again/predictions.csv").read_text() == Path("out/predictions.csv").read_text()
    assert read("again/summary.json")["test"]["loss"] == read("out/summary.json")["test"]["loss"]
    assert list(pd.read_csv("out/models.csv")) == [
        "model",
        "loss",
        "difference",
        "standard_error",
        "monte_carlo_error",
    ]
    assert "On the test log" in run.out
    predictions, parameters = pd.read_csv("out/predictions.csv"), pd.read_csv("out/parameters.csv")
    assert list(predictions) == ["person", "session", "step", "left", "right"]
    assert list(predictions["left"] + predictions["right"]) == pytest.approx([1] * 60)
    assert parameters.eval("lower < estimate < upper").sum() == 18
    assert "<script>" not in Path("out/report.html").read_text()
    overlap = cli("fit", "belief", "early.csv", "--task", "reversal", "--test", "early.csv", "--out", "out")
    assert "in both logs" in overlap.err


def test_tiger_validates(cli):
    quick = "--people", 3, "--sessions", 1, "--steps", 20, "--max-iterations", 8
    run = cli("validate", "belief", "--task", "tiger", *quick, "--out", "out")
    assert "did not converge" in run.out
    assert set(pd.read_csv("out/truth.csv")["parameter"]) == {
        "accuracy",
        "rationality",
        "stickiness",
        "lapse",
    }
    assert list(pd.read_csv("out/confusion.csv")["simulated"]) == ["bayes", "habit"]
    assert cli("simulate", "belief", "--task", "tiger", "--people", 1, "--out", "cohort").code == 0
    assert read("cohort/summary.json")["optimal_value"] == pytest.approx(19.37, abs=0.01)


def test_a_bandit_that_pays_points_validates_with_segments(cli):
    quick = "--people", 8, "--steps", 40, "--model", "habit", "--rivals", "none", "--max-iterations", 8
    assert cli("validate", "belief", "--task", "bandit", *quick, "--segments", 2, "--out", "out").code == 0
    assert read("out/summary.json")["loss"] < read("out/summary.json")["loss_chance"]
    assert "Kinds of people" in Path("out/report.html").read_text()


def test_a_users_estimator_and_agent_are_loaded(cli):
    Path("belief_plugins.py").write_text(PLUGINS)
    small = "validate", "belief", "--sessions", 1, "--rivals", "none", "--out", "out", "--method"
    assert cli(*small, "belief_plugins:World", "--agent", "belief_plugins:Coin").code == 0
    summary = read("out/summary.json")
    assert "kernel_error" not in summary
    assert summary["loss"] > summary["loss_frequencies"]
    assert "transition[0][0] sums to 2" in cli(*small, "belief_plugins:Broken").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("validate belief --states 65", "states must be a whole number from 2 to 64"),
        ("validate belief --states 60", "the limit for a fit is 5,000"),
        ("simulate belief --steps 5000001", "steps must be"),
        ("simulate belief --people 1000000", "people × sessions × steps must be"),
        ("simulate belief --task tiger --states 3", "states applies only to the task random"),
        ("simulate belief --task reversal --mismatch 1", "mismatch applies only to the agent latent"),
        ("simulate belief --agent kalman", "the task needs a payout"),
        ("simulate belief --lapse 0.1", "lapse applies only to the learners"),
        ("simulate belief --task reversal --discount 0.5", "discount does not apply"),
        ("fit belief clean.csv --task reversal --discount 0.5", "discount does not apply"),
        ("fit belief log.csv --task bandit --model latent", "needs a task file"),
        (
            "fit belief log.csv --task two-step --model latent --by group",
            "need a model with named parameters",
        ),
        ("fit belief log.csv --task reversal --rivals kalmann", "rivals must be one of"),
        ("validate belief --task reversal --model bayes --method em", "fits the tables of the model latent"),
        ("validate belief --method emm", "method must be one of"),
        ("fit belief log.csv --task revresal", "no task file 'revresal'"),
        ("fit belief log.csv --task log.csv", "log.csv is not valid JSON"),
        ("fit belief log.csv --task reversal", "line 4"),
    ],
)
def test_bad_input_gets_a_message(cli, arguments, message):
    Path("log.csv").write_text("person,action,observation\na,0,1\na,1,0\na,7,0\na,0,0\na,1,1\n")
    Path("clean.csv").write_text("person,action,observation\na,0,1\na,1,0\n")
    run = cli(*arguments.split())
    assert run.code == 1
    assert message in run.err
    assert not Path("results").exists()
