"""``fit_model``: any model of any log, with no environment to simulate it in."""

from typing import TYPE_CHECKING, Any

from revealed.core.options import takes
from revealed.core.registry import ANY_MODEL
from revealed.irl.settings import ModelSettings
from revealed.tasks.task import Task

if TYPE_CHECKING:
    from revealed.agents.model import Model
    from revealed.experiments.validation import Validation
    from revealed.irl.inference import Posterior
    from revealed.logs.events import EventLog
    from revealed.logs.outline import LogOutline


class AnyModel(Task):
    """The log is whatever the model reads. A recovery plays the log's own design again."""

    name = ANY_MODEL

    def load_test(self, source: Any, fitted: "LogOutline", world: Any) -> Any:
        from revealed.logs.events import EventLog
        from revealed.logs.reading import read_test_log

        return source if isinstance(source, EventLog) else read_test_log(source, fitted)

    def environment(self, settings: Any) -> Any:
        raise ValueError(
            "To simulate a log, fit the model within a revealed.Task, which has the environment."
        )

    def recover(self, fit: Any, seed: int = 0) -> "Validation":
        from revealed.experiments.twins import yoked_recovery

        return yoked_recovery(fit, seed)


TASK = AnyModel()


@takes(ModelSettings, model="How one person chooses.", log="The choices to explain.")
def fit_model(model: "Model", log: "EventLog", **options: Any) -> "Posterior":
    """Estimate each person's parameters under ``model``, together with their population. The result is a ``Fit``."""
    return TASK.fit_log(log, None, ModelSettings(model=model, **options))  # type: ignore[return-value]
