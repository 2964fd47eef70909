import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats

import revealed
from revealed.experiments.study.cells import make_cells, run_cell
from revealed.experiments.study.plan import read_plan
from revealed.experiments.study.results import Study

ESTIMATORS = """
import os, time

class Shares:
    def fit(self, log, task, seed):
        return log.visits()

class Flat:
    def fit(self, log, task, seed):
        return [[-1.0] * len(task.terms)] * len(log.people)

class Slow(Shares):
    def fit(self, log, task, seed):
        time.sleep(0.15)
        return log.visits()

class Stuck(Shares):
    def fit(self, log, task, seed):
        open(f"{os.getpid()}.pid", "w").close()
        time.sleep(600)

class Fussy(Shares):
    def fit(self, log, task, seed):
        return log.visits() / (len(log.people) != 4 or {}["four people"])

class Crashing(Shares):
    def fit(self, log, task, seed):
        return os._exit(1) if len(log.people) == 4 else log.visits()
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A module of the user's own in the current folder, under a name that no other test has imported."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{tmp_path.name}.py").write_text(ESTIMATORS)
    return tmp_path.name


def write_plan(*methods, repeats=2, people=(3, 4)):
    text = (
        f'task = "shopping"\nrepeats = {repeats}\n[vary]\npeople = {list(people)}\nmethod = {list(methods)}'
    )
    Path("plan.toml").write_text(text)
    return "plan.toml"


def test_results_are_the_same_on_any_number_of_workers_and_match_validate(own):
    size, sampler = {"people": 3, "pages": 3}, {"method": "bayes", "reward": "satiation", "model": "softmax"}
    cases = [{"method": "grid"}, sampler, {"method": f"{own}:Shares"}]
    plan = revealed.Plan(task="shopping", repeats=2, fixed=size, cases=cases)
    one, two = (revealed.run_study(plan, jobs=jobs).results for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert "error" not in one
    assert (one.groupby("repeat")["l1_shares"].nunique() == 1).all()
    row = one.iloc[-3]
    assert row["l1"] == revealed.validate_shopping(**size, method="grid", seed=int(row["seed"])).scores["l1"]


@pytest.mark.parametrize(("name", "jobs", "error"), [("Fussy", 1, "four people"), ("Crashing", 2, "died")])
def test_a_failing_cell_is_recorded_and_the_rest_go_on(cli, own, name, jobs, error):
    write_plan(f"{own}:{name}", repeats=1, people=(3, 4, 5))
    result = cli("study", "plan.toml", "--jobs", jobs, "--out", "out")
    assert result.code == 0, result.err
    results = pd.read_csv("out/results.csv")
    assert results["l1"].notna().tolist() == [True, False, True]
    assert error in results["error"][1]
    assert "1 of 3 cells failed" in result.out


def test_a_killed_study_resumes_and_refuses_another_plan(cli, own):
    plan = write_plan(f"{own}:Slow", repeats=5)
    process = subprocess.Popen(
        [sys.executable, "-m", "revealed", "study", plan, "--jobs", "1", "--out", "out"]
    )
    saved = 0
    while saved < 2:
        assert process.poll() is None
        time.sleep(0.02)
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect("file:out/cells.sqlite?mode=ro", uri=True)) as cells,
        ):
            (saved,) = cells.execute("SELECT count(*) FROM cell").fetchone()
    process.kill()
    process.wait()
    resumed = revealed.run_study(plan, out="out", jobs=1)
    assert 2 <= resumed.resumed < 10
    pd.testing.assert_frame_equal(resumed.results, revealed.run_study(plan, jobs=1).results, check_exact=True)
    refused = cli("study", plan, "--out", "out", "--seed", 1)
    assert refused.code == 1
    assert "another plan" in refused.err


def test_cells_run_again_when_the_users_code_changes(own):
    plan = write_plan("grid", f"{own}:Shares")
    assert [revealed.run_study(plan, out="out", jobs=1).resumed for _ in range(2)] == [0, 8]
    Path(f"{own}.py").write_text(ESTIMATORS + "# changed")
    assert revealed.run_study(plan, out="out", jobs=1).resumed == 4


@pytest.mark.parametrize("jobs", [1, 2])
def test_edited_code_is_what_runs_and_what_is_stored(own, jobs):
    """The edit is to a module that the estimator imports, and keeps that file's size and time."""
    estimator = "class Tilted:\n    def fit(self, log, task, seed):\n        return log.visits() + PRIOR\n"
    Path(f"{own}.py").write_text(f"from {own}_prior import PRIOR\n{estimator}")
    Path(f"{own}_prior.py").write_text("PRIOR = 5e0")
    plan = revealed.Plan(task="shopping", fixed={"people": 3, "method": f"{own}:Tilted", "agent": "random"})
    errors = []
    for prior in "0e0", "1e9", "1e9":
        (helper := Path(f"{own}_prior.py")).write_text(f"PRIOR = {prior}")
        os.utime(helper, (1e9, 1e9))
        study = revealed.run_study(plan, out="out", jobs=jobs)
        errors.append(study.results.loc[0, "l1"])
    shares, uniform = study.results.loc[0, ["l1_shares", "l1_uniform"]]
    assert errors == pytest.approx([shares, uniform, uniform], abs=1e-6)
    assert study.resumed == 1


def test_code_that_is_edited_before_a_worker_loads_it_is_not_run(own):
    (cell, *_) = make_cells(read_plan(write_plan(f"{own}:Shares")))
    assert "differs" in run_cell(replace(cell, code={own: "an earlier digest"}))


def test_a_cell_after_a_failed_one_has_every_score_of_validate(own):
    results = revealed.run_study(write_plan(f"{own}:Fussy", "grid", repeats=1, people=[4]), jobs=1).results
    alone = revealed.validate_shopping(people=4, method="grid", seed=int(results["seed"][0])).scores
    assert results.loc[1, list(alone)].tolist() == pytest.approx(list(alone.values()), nan_ok=True)
    assert list(results.columns) == ["people", "method", "repeat", "seed", *alone, "error"]


def test_a_users_estimator_joins_the_planning_leaderboard_beside_the_baselines(cli, own):
    """The shipped plan with fewer people, and without its slow estimators."""
    shown = cli("study", "leaderboard-planning", "--show").out
    Path("plan.toml").write_text(
        re.sub("(?m)^method = .*", 'method = ["lp"]', shown).replace("people = 24", "people = 4")
    )
    run = cli("study", "plan.toml", "--method", f"{own}:Flat", "--repeats", 1, "--jobs", 1, "--out", "out")
    assert run.code == 0, run.err
    results = pd.read_csv("out/results.csv")
    assert "error" not in results
    assert results["task"].nunique(dropna=False) == 3
    assert set(results["method"]) == {"lp", f"{own}:Flat"}
    assert results[["transfer", "transfer_unchanged", "distance", "distance_shares"]].notna().all(axis=None)
    assert (results.groupby("case")["transfer_unchanged"].nunique() == 1).all()  # methods see one cohort
    assert "nothing changes" in Path("out/report.html").read_text()


def test_killing_a_study_stops_its_workers(own):
    command = [sys.executable, "-m", "revealed", "study", write_plan(f"{own}:Stuck"), "--jobs", "2"]
    with subprocess.Popen(command) as process:
        while len(list(Path().glob("*.pid"))) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()

    def running(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 20
    while (left := list(filter(running, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in left:
        child.kill()
    assert not left


def test_a_worker_with_another_version_is_refused(own, tmp_path_factory):
    from distributed import Client, LocalCluster

    elsewhere = tmp_path_factory.mktemp("worker")
    (elsewhere / "revealed.py").write_text("__version__ = '0.1.0'")
    with LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address=None) as cluster:
        worker = start_worker(cluster, elsewhere)
        try:
            with Client(cluster, set_as_default=False) as client:
                client.wait_for_workers(1, timeout=120)
            with pytest.raises(ValueError, match=r"A worker has revealed 0\.1\.0"):
                revealed.run_study(write_plan("grid"), scheduler=cluster.scheduler_address)
        finally:
            worker.kill()
            worker.wait()


def start_worker(cluster, folder):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
    return subprocess.Popen(command, cwd=folder)


def test_a_cluster_without_shared_disk_survives_a_killed_worker(own, tmp_path_factory):
    from distributed import Client, LocalCluster

    plan = write_plan(f"{own}:Slow", repeats=6)
    with LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address=None) as cluster:
        workers = [start_worker(cluster, tmp_path_factory.mktemp("worker")) for _ in range(2)]

        def kill_one_midway(stage, done, total):
            if done == 4:
                os.kill(workers[0].pid, signal.SIGKILL)

        try:
            with Client(cluster, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            study = revealed.run_study(plan, scheduler=cluster.scheduler_address, progress=kill_one_midway)
            assert [worker.poll() for worker in workers] == [-signal.SIGKILL, None]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    pd.testing.assert_frame_equal(study.results, revealed.run_study(plan, jobs=1).results, check_exact=True)


def study_of(rows, **plan):
    results = pd.DataFrame(rows)
    results.insert(results.columns.get_loc("repeat") + 1, "seed", 0)
    return Study(plan=revealed.Plan(task="shopping", **plan), results=results, resumed=0, version="")


def test_a_figure_has_the_means_their_intervals_the_references_and_the_target():
    rows = [
        {"people": people, "repeat": repeat, "l1": 1 / people + repeat, "l1_shares": 3.0}
        for repeat in range(2)
        for people in (4, 2)
    ]
    study = study_of(rows, vary={"people": [4, 2]}, scores=["l1"], at_most=0.2)
    (axes,) = revealed.plot_study(study).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [
        "L1 error",
        "visit shares",
        "target",
    ]
    means, _, (bars,) = axes.containers[0]
    assert means.get_xydata().tolist() == [[2, 1.0], [4, 0.75]]
    assert np.array(bars.get_segments())[:, :, 1] == pytest.approx(
        study.means("l1")[["lower", "upper"]][::-1]
    )
    (axes,) = revealed.plot_study(study_of({"repeat": range(3), "l1": [0.3, 0.1, 0.2]})).axes
    assert axes.containers[0][0].get_xydata().tolist() == [[0, 0.3], [1, 0.1], [2, 0.2]]


def test_intervals_agree_with_scipy():
    values = np.random.default_rng(0).random(12)
    study = study_of({"repeat": range(12), "l1": values, "significant": 1.0 * (values < 0.3)})
    student = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    wilson = stats.binomtest(int((values < 0.3).sum()), 12).proportion_ci(0.9, "wilson")
    assert study.means("l1").iloc[0].tolist() == pytest.approx([values.mean(), *student])
    assert study.means("significant").iloc[0].tolist()[1:] == pytest.approx(list(wilson))


def test_designs_are_the_smallest_that_reach_the_target():
    vary = {"people": [10, 20, 40], "sessions": [1, 2, 4]}
    rows = [
        {"people": p, "sessions": s, "repeat": 0, "l1": 1 / (p * s)} for p in (10, 20, 40) for s in (1, 2, 4)
    ]
    designs = study_of(rows, vary=vary, scores=["l1"], at_most=1 / 80).designs()
    assert designs[["people", "sessions"]].to_numpy().tolist() == [[20, 4], [40, 2]]
