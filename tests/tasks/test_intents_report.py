"""What the commands say and write of intents, for a fit that is made by hand."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import revealed
from revealed.envs.intents import Switching
from revealed.irl.comparison import Comparison
from revealed.irl.fit import Fit, Origin
from revealed.irl.intents import Intents, chances_table
from revealed.logs.events import ShoppingLog
from revealed.report.intents import intents_report
from revealed.report.page import Report
from revealed.report.skeleton import fit_report

PAGES = ("home", "list", "<b>$x$", "cart")
SESSIONS = [[0], [0, 1, 0, 1, 0, 1], [2, 3, 2, 3, 2, 3], [0, 1, 0, 2, 3, 2], [1] * 45]
LOG = ShoppingLog.from_arrays(PAGES, np.concatenate(SESSIONS), list(map(len, SESSIONS)), np.arange(5))
TOTALS = np.array(
    [np.diag([40.0, 0]), np.diag([8.0, 0]), [[0, 1], [0, 5]], np.diag([0.0, 5]), [[4, 1], [0, 0]]]
)
FOUND = Intents(
    PAGES,
    Switching.of([0.8, 0.2], np.tile([[0.9, 0.1], [0, 1]], (4, 1, 1))),
    TOTALS,
    Comparison.of_people(
        {
            name: (np.full(20, each), 0.0)
            for name, each in {"1 intent": -2, "2 intents": -1, "3 intents": -1.01}.items()
        }
    ),
    wants=[["list", "home"], ["<b>$x$", "cart"]],
    conversion=np.array([[0.002, 0.1], [0.35, 0.9]]),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stub(Fit):
    intents: Intents | None = None
    comparison: None = None
    calls: list

    def tables(self):
        return {}

    def intent_chances(self, log=None):
        self.calls.append(log := LOG if log is None else log)
        return chances_table(log, np.array([[0.95, 0.05], [0.05, 0.95]])[log.clicks // 2])


def stub(intents):
    return Stub(method="stub", intents=intents, origin=Origin(LOG), calls=[])


def test_several_intents_are_described_from_one_pass_over_the_log():
    report = fit_report(Report(title="A fit"), fit := stub(FOUND))
    assert len(fit.calls) == 1
    assert "intent 1 (favouring “list”) in 81% and intent 2 (favouring “<b>$x$”) in 19%" in report.support
    assert "cannot tell 2 intents from 3 intents." in report.trust
    profiles, switches, panel = report.sections[0].parts
    assert profiles.rows[1] == ["2", "<b>$x$, cart", "19%", "6.0", "20%", "35%", "90%"]
    assert switches.rows == [["<b>$x$", "1", "2", "10%", "1"]]
    shown = [[label.get_text() for label in axes.get_xticklabels()] for axes in panel.figure.axes]
    assert shown == [[PAGES[page].replace("$", r"\$") for page in each] for each in SESSIONS[1:4]]
    assert "<b>" not in report.html()


def test_little_is_said_where_there_is_little_to_say():
    bare = replace(FOUND, totals=TOTALS * np.eye(2) + 1e-3, comparison=None, wants=None, conversion=None)
    report = intents_report(stub(bare), None)
    assert "hardly ever" in report.sections[0].text
    assert len(report.sections[0].parts) == 1
    one = Intents(PAGES, Switching(np.ones((5, 1, 1))), np.ones((5, 1, 1)), FOUND.comparison)
    assert intents_report(stub(one), None) == Report(trust="The comparison of intents found one purpose.")
    assert intents_report(stub(replace(one, comparison=None)), None) == Report()


def test_only_predict_writes_the_test_logs_intents(cli, monkeypatch):
    frame = LOG.to_frame()
    for name, person in {"log.csv": "a", "test.csv": "b"}.items():
        frame.assign(person=person + frame["person"].astype(str)).to_csv(name, index=False)
    (fit := revealed.fit_shopping("log.csv", method="grid")).save("fit")

    def chances(self, log=None):
        log = self.log if log is None else log
        return chances_table(log, np.full((len(log), 2), 0.5))

    monkeypatch.setattr(type(fit), "intent_chances", chances)
    assert cli("predict", "fit", "test.csv", "--out", "out").code == 0
    assert set(pd.read_csv("out/intents.csv")["person"].str[0]) == {"b"}
    assert "intents.csv" not in fit.origin.task.test_report(fit, revealed.read_shopping_log("test.csv")).files
