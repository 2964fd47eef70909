"""Every model and estimator goes through every verb: simulate, fit, save, predict, report, and validate in a study."""

import json
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest

from revealed.agents.belief.learners import MODELS
from revealed.irl.inference import tuning
from revealed.irl.planning import settings as planning
from revealed.irl.shopping import settings as shopping

SIZES = {
    "shopping": {"people": 10, "pages": 3},
    "belief": {"people": 10, "sessions": 2, "steps": 20, "task": "reversal"},
    "planning": {"people": 10, "sessions": 3, "pages": 12},
}
PLANNERS = {"airl": {"timesteps": planning.FEWEST_TIMESTEPS}}
CASES = [
    *(("shopping", {"method": method}) for method in get_args(shopping.Method)),
    ("shopping", {"reward": "browsing"}),
    ("shopping", {"model": "tests.tasks.shopping.own_models:Sticky"}),
    *(("belief", {"model": model, "rivals": "none"}) for model in MODELS),
    ("belief", {"model": "best", "rivals": "habit,win-stay"}),
    *(("planning", {"method": method, **PLANNERS.get(method, {})}) for method in get_args(planning.Method)),
    ("planning", {"shared": True}),
]


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    monkeypatch.setattr(tuning, "WARM_UP", tuning.BRIEF_WARM_UP)
    monkeypatch.setattr(tuning, "MOST_DRAWS", 16)


def flags(options):
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]


def pools(task, options):
    if task == "planning":
        return options == {"method": "maxent"}
    return options.get("method") != "grid" and options.get("model") != "latent"


@pytest.mark.parametrize(
    ("task", "options"), CASES, ids=["-".join([t, *map(str, o.values())]) for t, o in CASES]
)
def test_every_verb(task, options, cli):
    def run(*arguments):
        result = cli(*arguments)
        assert result.code == 0, result.err

    own = options["model"] if ":" in options.get("model", "") else None
    run("simulate", task, *flags(SIZES[task] | ({"agent": own} if own else {})), "--out", "cohort")
    log = pd.read_csv("cohort/events.csv")
    log["side"] = pd.factorize(log["person"])[0] % 2
    later = (log["session"] == 1) | (log["person"] == log["person"][0])
    log[~later].to_csv("train.csv", index=False)
    log[later].to_csv("test.csv", index=False)

    known = {"belief": {"task": "reversal"}, "planning": {"task": "cohort/moves.csv", "discount": 0.8}}
    by = {"by": "side"} if pools(task, options) else {}
    run(
        "fit",
        task,
        "train.csv",
        *flags(known.get(task, {}) | options | by),
        "--test",
        "test.csv",
        "--out",
        "fit",
    )
    assert Path("fit/effects.csv").exists() == bool(by)
    assert "<img" in Path("fit/report.html").read_text(encoding="utf-8")
    run("predict", "fit", "test.csv", *flags({"model": own} if own else {}), "--out", "later")
    pd.testing.assert_frame_equal(*(pd.read_csv(f"{each}/predictions.csv") for each in ("fit", "later")))

    fixed = SIZES[task] | options | ({"fit_discount": 0.8} if task == "planning" else {})
    lines = [
        f'task = "{task}"',
        "repeats = 1",
        "[fixed]",
        *(f"{k} = {json.dumps(v)}" for k, v in fixed.items()),
    ]
    Path("plan.toml").write_text("\n".join(lines))
    run("study", "plan.toml", "--jobs", 1, "--out", "study")
    summary = json.loads(Path("study/summary.json").read_text(encoding="utf-8"))
    assert (summary["cells"], summary["failed"]) == (1, 0)
