"""``revealed fit shopping``: from any log to each person's weights, by the method asked for."""

from typing import Any

from revealed.envs.shopping.task import ShoppingTask
from revealed.experiments.plugins import load_plugin
from revealed.experiments.shopping.settings import FitSettings
from revealed.irl.progress import Progress, silent
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.grid.fit import fit_grid
from revealed.irl.shopping.protocol import fit_with
from revealed.logs.events import ShoppingLog
from revealed.logs.reading import Source, read_shopping_log


def fit_shopping(
    log: ShoppingLog | Source, *, seed: int = 0, progress: Progress = silent, **options: Any
) -> ShoppingFit:
    """Estimate each person's weights from a log, a DataFrame or files. ``options``: see ``FitSettings``."""
    settings = FitSettings(**options)
    log = read_shopping_log(log)
    task = ShoppingTask(log.pages, settings.max_views)
    if settings.method == "bayes":
        from revealed.irl.shopping.bayes import fit_bayes

        return fit_bayes(log, task, seed=seed, progress=progress)
    if settings.method == "maxent":
        from revealed.irl.shopping.maxent import fit_maxent

        return fit_maxent(log, task, seed=seed, progress=progress)
    if settings.method == "grid":
        return fit_grid(log, task, granularity=settings.granularity, seed=seed, progress=progress)
    return fit_with(load_plugin(settings.method), settings.method, log, task, seed)
