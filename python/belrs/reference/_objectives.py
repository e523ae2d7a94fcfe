"""The regression losses, as functions of the score on the link scale, offset included."""

import numpy as np
from scipy.special import xlogy

from ._types import Floats


def tweedie_loss(y: Floats, scores: Floats, power: float) -> tuple[Floats, Floats, Floats]:
    """Half of each row's deviance, its gradient and its hessian, for the mean `exp(scores)`.

    `power` is 1 for Poisson and 2 for gamma.
    """
    mean, a, b = np.exp(scores), 1 - power, 2 - power
    if power == 1:
        losses = xlogy(y, y / mean) - y + mean
    elif power == 2:
        losses = np.log(mean / y) + y / mean - 1
    else:
        losses = y**b / (a * b) - y * mean**a / a + mean**b / b
    return losses, mean**a * (mean - y), mean**a * (b * mean - a * y)


def pinball_loss(y: Floats, scores: Floats, quantile: float) -> tuple[Floats, Floats]:
    """Each row's loss and its gradient. At 0.5, the loss is half the absolute error."""
    gradients = np.select([y > scores, y < scores], [-quantile, 1 - quantile])
    return gradients * (scores - y), gradients


def absorb_offset(y: Floats, offset: Floats, power: float | None) -> tuple[Floats, Floats]:
    """The targets and weights whose loss without an offset equals that of `y` with `offset`.

    `power` is the Tweedie power, or None for a loss of `y - scores`.
    """
    if power is None:
        return y - offset, np.ones_like(y)
    return y * np.exp(-offset), np.exp((2 - power) * offset)
