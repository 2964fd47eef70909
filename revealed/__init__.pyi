from .logs.events import BeliefLog as BeliefLog
from .logs.events import ShoppingLog as ShoppingLog
from .logs.options import LogOptions as LogOptions
from .logs.reading import read_belief_log as read_belief_log
from .logs.reading import read_labels as read_labels
from .logs.reading import read_shopping_log as read_shopping_log
from .logs.reading import read_test_log as read_test_log

__version__: str
