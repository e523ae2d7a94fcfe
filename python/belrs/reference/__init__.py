"""The mathematics in plain NumPy, slow and written to be read beside the papers.

`fit` and `predict` never use it; the tests compare the core with it. It draws the core's random
numbers, so one seed gives the same run in both. It does not check its arguments.

Equation numbers are those of Mei, Tan and Liu (2017), unless they are said to be BELC's: Hadi,
Shokri and Sojodishijani (2014).
"""

from ._blend_operators import BLEND
from ._cortex import (
    Kernel,
    Pathway,
    direct_pathway,
    fold_weights,
    held_out_scores,
    left_out_fitness,
    left_out_scores,
    objective,
    radial_pathway,
)
from ._equations import Fit, Weights, outputs, scale
from ._folds import Rows, loss_and_slopes, rows_of
from ._ga import PUBLISHED, Settings, cross, evolve, mutate, select, survive
from ._network import forest, probabilities, radial_layer, scores, stimuli, thalamus
from ._objectives import absorb_offset, pinball_loss, tweedie_loss
from ._random import Random
from ._rules import train_rule
from ._stacking import Belief, blend, blend_objective
from ._stream import train_stream
from ._swarm import swarm
from ._target_encoding import category_means
from ._trees import best_gain, split_gain
from ._weights import decode, fitness, solve_weights, train_weights

__all__ = [
    "BLEND",
    "PUBLISHED",
    "Belief",
    "Fit",
    "Kernel",
    "Pathway",
    "Random",
    "Rows",
    "Settings",
    "Weights",
    "absorb_offset",
    "best_gain",
    "blend",
    "blend_objective",
    "category_means",
    "cross",
    "decode",
    "direct_pathway",
    "evolve",
    "fitness",
    "fold_weights",
    "forest",
    "held_out_scores",
    "left_out_fitness",
    "left_out_scores",
    "loss_and_slopes",
    "mutate",
    "objective",
    "outputs",
    "pinball_loss",
    "probabilities",
    "radial_layer",
    "radial_pathway",
    "rows_of",
    "scale",
    "scores",
    "select",
    "solve_weights",
    "split_gain",
    "stimuli",
    "survive",
    "swarm",
    "thalamus",
    "train_rule",
    "train_stream",
    "train_weights",
    "tweedie_loss",
]
