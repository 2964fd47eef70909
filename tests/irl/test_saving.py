"""A saved fit predicts, simulates and plots as the original does, and a bad file is refused by name."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.irl.archive import Archive
from tests.irl.inference.coins import Coin, toss

LOG = revealed.simulate_shopping(people=10, pages=3, steps=8, sessions=2).log
LATE = (LOG.table["step"] >= 5) | (LOG.table["person"] == "p9")
TRAIN, TEST = LOG.select(~LATE), LOG.select(LATE)


def shares(log, task, seed):
    return log.visits() + 1.0


shares.fit = shares


@pytest.mark.parametrize(
    "options",
    [
        {"reward": "satiation", "by": "gender", "segments": 2},
        {"reward": "browsing"},
        {"method": "maxent"},
        {"method": "grid"},
        {"method": "tests.irl.test_saving:shares"},
    ],
    ids=["bayes", "browsing", "maxent", "grid", "plug-in"],
)
def test_a_loaded_fit_does_what_the_original_does(options, tmp_path):
    fit = revealed.fit_shopping(TRAIN, brief=True, **options)
    fit.save(tmp_path)
    loaded = revealed.load_fit(tmp_path)
    assert list(loaded.files()) == list(fit.files())
    for name, table in fit.files().items():
        assert loaded.files()[name].to_csv() == table.to_csv()
    ours, theirs = (revealed.predict_shopping(each, TEST) for each in (fit, loaded))
    pd.testing.assert_frame_equal(ours.table, theirs.table)
    pd.testing.assert_series_equal(ours.losses, theirs.losses)
    clicks = [revealed.make_twin(each).simulate(20).log.clicks for each in (fit, loaded)]
    np.testing.assert_array_equal(*clicks)
    assert revealed.plot_weights(loaded).axes
    assert "item list" in loaded._repr_html_()
    with pytest.raises(ValueError, match="holds no copy"):
        revealed.assess_shopping(loaded)


def test_a_posterior_of_any_model_is_saved(cli):
    rng = np.random.default_rng(0)
    posterior = revealed.fit_model(Coin(), toss(np.zeros((4, 1)), 9, rng), brief=True)
    later = toss(np.ones((6, 1)), 5, rng)
    loaded = revealed.load_fit(posterior.save("fit"), model=Coin())
    np.testing.assert_array_equal(loaded.probabilities(later), posterior.probabilities(later))
    assert "Give it again" in cli("predict", "fit", "log.csv").err
    edited = Coin()
    edited.parameters = (Coin.parameters[0], revealed.Parameter("idle", 0.5, 0, 2), Coin.parameters[2])
    with pytest.raises(ValueError, match="upper bound of idle was 1, and is now 2"):
        revealed.load_fit("fit", model=edited)


def test_baselines_see_the_end_of_a_continued_session():
    fit = revealed.fit_shopping(TRAIN, method="grid")
    scored = (LATE & (LOG.positions > 0)).to_numpy()
    expected = -np.log(fit.baselines.chances(LOG)["Markov, order 2"][scored]).mean()
    assert revealed.predict_shopping(fit, TEST).losses["Markov, order 2"] == pytest.approx(expected)


def test_predict_needs_only_the_folder_and_equals_test(cli):
    names = {"person": "visitor", "page": "screen"}
    for name, log in {"train.csv": TRAIN, "test.csv": TEST}.items():
        log.to_frame().rename(columns=names).to_csv(name, index=False)
    columns = "--person-column", "visitor", "--page-column", "screen"
    assert (
        cli(
            "fit", "shopping", "train.csv", *columns, "--method", "grid", "--test", "test.csv", "--out", "a"
        ).code
        == 0
    )
    Path("train.csv").unlink()
    assert cli("predict", "a", "test.csv", "--out", "b").code == 0
    assert Path("a/predictions.csv").read_text() == Path("b/predictions.csv").read_text()


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    change(header, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, content)


def pickled(header, members):
    np.save("object.npy", np.array([{}], dtype=object))
    members["0.npy"] = Path("object.npy").read_bytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "There is no saved fit"),
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:-3] + b"\x40\0\0"),
            "is damaged",
        ),  # its index's place
        (lambda path: rewritten(path, lambda _, members: members.pop("0.npy")), "is damaged"),
        (lambda path: rewritten(path, pickled), "is damaged"),
        (
            lambda path: rewritten(path, lambda header, _: header["parts"][-1]["object"][1]["pairs"].clear()),
            "is damaged",
        ),
        (
            lambda path: rewritten(path, lambda header, _: header.update(format=3, revealed="9.0")),
            "revealed 9.0",
        ),
        (lambda path: rewritten(path, lambda header, _: header.update(task="os")), "does not know"),
        (lambda path: rewritten(path, lambda header, _: header.update(task="os:getcwd")), "does not know"),
        (
            lambda path: rewritten(
                path, lambda header, _: header["parts"][-1]["object"].__setitem__(0, "Path")
            ),
            "is damaged",
        ),
    ],
)
def test_a_missing_damaged_or_newer_fit_is_refused(spoil, message, cli):
    spoil(revealed.fit_shopping(TRAIN, method="grid").save("fit"))
    result = cli("predict", "fit", "test.csv")
    assert result.code == 1
    assert message in result.err


def test_an_archive_keeps_tables_text_and_numbers(tmp_path):
    table = pd.DataFrame(
        {"text": ["NA", None, "日"], "kind": pd.Categorical(["b", "a", "b"]), "x": [1.0, np.nan, np.inf]}
    )
    series = pd.Series([1, 2], pd.MultiIndex.from_arrays([["a", "b"], [3, 4]], names=["p", "q"]), name="s")
    others = {"array": {"text": None}, 0.5: (1, [2]), "large": np.array([10**30], dtype=object)}
    Archive.of("task", {"table": table, "series": series, **others}).write(tmp_path / "fit.npz")
    content = Archive.read(tmp_path).decoded(None)
    pd.testing.assert_frame_equal(content["table"], table)
    pd.testing.assert_series_equal(content["series"], series)
    assert {key: content[key] for key in others} == others
