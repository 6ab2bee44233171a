"""How a trial's alpha is shared among its treatments and its looks (Wang and Tsiatis; docs/method.md)."""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from twoarm.stats.intervals import SMALLEST_P, least_share, p_of, z_of

MAX_LOOKS = 5
_SHAPE = 0.25


class Size(NamedTuple):
    tasks: int
    repetitions: int


def look_sizes(tasks: int, repetitions: int, looks: int, about: str) -> list[Size] | None:
    """What has run by each look, the last included; None if the design cannot be cut so."""
    if repetitions % looks == 0:
        return [Size(tasks, repetitions * look // looks) for look in range(1, looks + 1)]
    if repetitions == 1 and about == "similar_tasks" and tasks >= looks:
        return [Size(math.ceil(tasks * look / looks), 1) for look in range(1, looks + 1)]
    return None


@dataclass(frozen=True)
class Boundary:
    """The registered alpha's share at each look. Looks count from 1, and a trial with no interim analysis has one."""

    alpha: float
    looks: int = 1
    treatments: int = 1

    def alpha_at(self, look: int) -> float:
        """The level of the intervals at that look."""
        alpha = self.alpha / self.treatments
        return alpha if self.looks == 1 else p_of(last_z(alpha, self.looks) * (look / self.looks) ** -_SHAPE)

    @property
    def last_alpha(self) -> float:
        return self.alpha_at(self.looks)

    def p_value(self, nominal: float, look: int) -> float:
        """From a test's own p-value, the least registered alpha at which that look gives the verdict."""
        if self.looks > 1:
            nominal = max(_spent(z_of(nominal) * (look / self.looks) ** _SHAPE, self.looks), SMALLEST_P)
        return min(nominal * self.treatments, 1.0)


@cache
def last_z(alpha: float, looks: int) -> float:
    """The constant C. It lies between the z of one look and that of Bonferroni's rule."""
    low, high = z_of(alpha), z_of(alpha / looks)
    return low + (high - low) * least_share(lambda share: _spent(low + (high - low) * share, looks) <= alpha, bits=30)


def _spent(constant: float, looks: int) -> float:
    """The chance that a random walk of standard normal steps crosses the boundary at some look.

    The walk's density inside the boundary is carried from look to look by Gauss-Legendre quadrature.
    """
    import numpy as np
    from scipy.special import ndtr

    panels = 2 + math.ceil(constant)
    nodes, weights = np.polynomial.legendre.leggauss(12)
    nodes = (nodes + np.arange(1 - panels, panels, 2)[:, None]).ravel() / panels
    weights = np.tile(weights, panels) / panels
    places, masses, spent = np.zeros(1), np.ones(1), 0.0
    for look in range(1, looks + 1):
        limit = constant * (look / looks) ** -_SHAPE * math.sqrt(look)
        spent += 2 * float(masses @ ndtr(places - limit))
        density = np.exp(-((limit * nodes[:, None] - places) ** 2) / 2) @ masses / math.sqrt(2 * math.pi)
        places, masses = limit * nodes, density * limit * weights
    return spent
