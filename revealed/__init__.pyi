from .agents.belief.recurrent import recurrent_agent as recurrent_agent
from .agents.sb3 import to_sb3 as to_sb3
from .agents.shopping.cohort import simulate_cohort as simulate_cohort
from .agents.shopping.population import Population as Population
from .agents.shopping.ppo import ppo_shopper as ppo_shopper
from .agents.shopping.rollout import rollout_shopping as rollout_shopping
from .envs.shopping.task import ShoppingTask as ShoppingTask
from .experiments.shopping.fitting import fit_shopping as fit_shopping
from .experiments.shopping.recovery import score_shopping as score_shopping
from .experiments.shopping.recovery import validate_shopping as validate_shopping
from .experiments.shopping.simulation import simulate_shopping as simulate_shopping
from .experiments.study.plan import Plan as Plan
from .experiments.study.running import run_study as run_study
from .irl.shopping.fit import ShoppingFit as ShoppingFit
from .logs.events import BeliefLog as BeliefLog
from .logs.events import ShoppingLog as ShoppingLog
from .logs.options import LogOptions as LogOptions
from .logs.reading import read_belief_log as read_belief_log
from .logs.reading import read_labels as read_labels
from .logs.reading import read_shopping_log as read_shopping_log
from .logs.reading import read_test_log as read_test_log
from .report.shopping.fit import plot_weights as plot_weights
from .report.shopping.recovery import plot_recovery as plot_recovery
from .report.study import plot_study as plot_study

__version__: str
