"""What a report says of believed tables: the transition and the emission of the model ``latent``."""

import pandas as pd

from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learners import IDEAL
from revealed.irl.belief.alignment import kernel_distance
from revealed.irl.belief.conditional import TIE
from revealed.irl.belief.likelihood import Likelihood
from revealed.irl.belief.tabular import TabularFit
from revealed.report.belief.figures import MOST_ACTIONS, plot_matrices
from revealed.report.page import Panel, Report
from revealed.report.tables import Table

MATRIX_NOTE = f"Each row sums to 1. At most {MOST_ACTIONS} actions are drawn; belief.json has all."


def tables_report(fit: TabularFit) -> Report:
    """How far the fitted update kernel is from the world's, and each person's from the shared one."""
    visits = Likelihood(fit.task, fit.model).expect(fit.sequences(fit.log))[1].left
    models = BeliefModel.of_world(fit.task), *fit.people.values()
    distance, *apart = (kernel_distance(fit.model, model, visits) for model in models)
    frame = pd.DataFrame({"person": list(fit.people), "distance from the shared kernel": apart})
    note = "Total variation, from 0 to 1. It includes estimation error."
    caption = f"Crossed entries are hidden because the data do not identify them. {MATRIX_NOTE}"
    return Report(
        finding=_claim(fit, distance),
        cautions=_cautions(fit),
        panels=[Panel("Beliefs beside the world", plot_matrices(fit), caption)],
        tables=[Table("Each person", frame.sort_values(frame.columns[1], ascending=False), note)],
    )


def _claim(fit: TabularFit, distance: float) -> str:
    """Claim a difference from the world only if it predicts better than knowing the world does, in either way."""
    comparison, losses = fit.comparison, fit.details.get("held_out_loss")
    if not losses:
        return f"The {fit.method} method's update kernel is {distance:.2f} from the world's, on a scale of 0 to 1."
    if IDEAL in comparison.nats and not comparison.beats(fit.name, IDEAL):
        return (
            "This log gives no evidence that beliefs differ from the world: the fit loses "
            f"{comparison.against(fit.name, IDEAL)} for the ideal observer, who knows the true world."
        )
    ours = losses[f"{fit.details['start']}_start"]
    guess = min(losses[f"{name}_guess"] for name in ("world", "near_world"))
    if (guess - ours) * fit.details["held_out_trials"] <= TIE:
        return (
            f"This log gives no evidence that beliefs differ from the world: the fit loses {ours:.3f} nats a "
            f"held-out trial, against {guess:.3f} for an agent who believes the world's rules, or nearly."
        )
    return (
        f"How these people update their beliefs differs from the world's rules by {distance:.2f}, on a "
        "scale of 0 to 1."
    )


def _cautions(fit: TabularFit) -> list[str]:
    found = []
    if fit.converged is False:
        found.append("To let the search converge, raise --max-iterations.")
    if fit.method == "em":
        found.append(
            "EM is the paper's baseline. It does not approach the true beliefs, however much data it has."
        )
    if not fit.comparison.supports(fit.name):
        return found
    if fit.details.get("starts_agree") is False:
        kept = "first" if fit.details["start"] == "world" else "second"
        verdict = "cannot choose between them" if fit.details["starts_tied"] else "choose between them"
        found.append(
            "A search from the world's rules and one from uniform beliefs end "
            f"{fit.details['distance_between_starts']:.2f} apart, on a scale of 0 to 1. Held-out trials {verdict}, "
            f"and the estimate is that of the {kept}."
        )
    known, flat = fit.information.parameters["identified"], fit.information.free - fit.information.rank
    if not known.all():
        flatness = f" The likelihood is flat in {flat:,} of {fit.information.free:,} directions." * bool(flat)
        found.append(
            f"The data identify {known.sum():,} of {len(known):,} entries; belief.json marks them.{flatness}"
        )
    return found
