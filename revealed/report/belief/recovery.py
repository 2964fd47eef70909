"""The report of ``validate belief``: true against recovered beliefs."""

import numpy as np

from revealed.agents.belief.latent import BeliefModel
from revealed.core.intervals import percentage
from revealed.core.options import Running
from revealed.experiments.belief.design import recover_models
from revealed.experiments.belief.recovery import NEAR_WORLD, UNIFORM, WORLD, BeliefValidation
from revealed.experiments.validation import PRIOR
from revealed.irl.baselines import LAST_TRIAL
from revealed.report.belief.figures import plot_matrices
from revealed.report.belief.findings import findings
from revealed.report.belief.fit import beliefs_panels, confusion_report, information_report, models_panel
from revealed.report.belief.of_tables import MATRIX_NOTE
from revealed.report.page import Panel, Report
from revealed.report.parameters import by_parameter
from revealed.report.skeleton import losses_table, scores_table

_COLUMNS = {
    "kernel_error": ("kernel error", "total variation between update kernels, weighted by true visits"),
    "mse": ("MSE", "mean squared error of the transition"),
    "belief_error": ("belief error", "mean absolute error of the belief at each step"),
    "fisher_error": ("Fisher error", "the error weighted by the Fisher information, in nats per trial"),
    "loss": ("loss", "nats per trial on new sessions"),
    "excess_loss": ("excess loss", "the loss less the true model's"),
}

_ROWS = {
    WORLD: "a guess that the agent believes the world's own rules",
    NEAR_WORLD: "80% of that, and 20% uniform",
    PRIOR: "the prior's centre, with no data",
    LAST_TRIAL: "action frequencies after each action and observation",
}


def recovery_report(validation: BeliefValidation, settings: Running) -> Report:
    """Say how well beliefs were recovered, and see whether the design tells models apart."""
    confusion = recover_models(validation.fit, seed=settings.seed, progress=settings.progress)
    cohort, fit, table = validation.cohort, validation.fit, validation.table
    ours, found = table.iloc[0], findings(fit)
    cautions = list(found.cautions)
    if aligned := validation.aligned:
        vars(aligned)["comparison"] = fit.comparison  # the order of the states changes no prediction
        guesses = table.loc[[NEAR_WORLD, WORLD, UNIFORM]].min()
        finding = (
            f"The {fit.method} method recovers the update kernel with an error of {ours['kernel_error']:.3f}, against "
            f"{guesses['kernel_error']:.3f} for the best guess that needs no data. Its transition MSE is "
            f"{ours['mse']:.4f}, against {guesses['mse']:.4f}"
        )
        finding += f" (the paper's: {paper})." if (paper := validation.scores.get("mse_paper")) else "."
        if beaten := [
            _COLUMNS[score][0] for score in ("kernel_error", "mse") if ours[score] >= guesses[score]
        ]:
            cautions.append(f"On this cohort a guess with no data does as well in {' and '.join(beaten)}.")
        figure = plot_matrices(aligned, BeliefModel.mean(cohort.models))
        caption = f"States are aligned. Crossed entries are not identified: the prior sets much of them. {MATRIX_NOTE}"
        own = Report(
            panels=[
                Panel("True and estimated beliefs", figure, caption),
                *beliefs_panels(aligned, cohort.beliefs),
            ]
        )
    elif validation.by_parameter is not None:
        finding = (
            f"The {percentage(fit.interval)} intervals hold {validation.coverage:.0%} of the true parameters."
        )
        if np.isfinite(ours["belief_error"]):
            finding += (
                f" The belief at each step is off by {ours['belief_error']:.3f}, against "
                f"{table.loc[PRIOR, 'belief_error']:.3f} with no data."
            )
        own = by_parameter(validation) + Report(panels=beliefs_panels(fit, cohort.beliefs))
    else:
        finding = (
            f"The simulated people are not of the fitted kind. On new sessions the fit loses {ours['loss']:.3f} "
            f"nats per trial, against {table.loc[LAST_TRIAL, 'loss']:.3f} for a guess from the last trial. "
            f"{found.finding}"
        )
        own = Report(panels=beliefs_panels(fit))
    note = " ".join(
        f"{name.capitalize()}: {meaning}." for name, meaning in _ROWS.items() if name in table.index
    )
    scores = Report(
        title="Recovering beliefs",
        finding=finding,
        cautions=cautions,
        tables=[scores_table(validation, _COLUMNS, note), *found.tables],
        checks=[losses_table(fit, fit.comparison, "Models"), *found.checks],
        summary={"confusion": confusion},
    )
    return (
        scores
        + own
        + Report(panels=[models_panel(fit)])
        + confusion_report(confusion)
        + information_report(fit)
    )
