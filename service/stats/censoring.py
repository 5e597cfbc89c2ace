"""Inverse probability of censoring weights, for the risk of an event by a fixed time."""

import numpy as np

from service.stats.arrays import Bools, Floats


def chance_uncensored(time: Floats, censored: Bools, weights: Floats, at: Floats) -> Floats:
    """G(t−) for each t in `at`: the Kaplan–Meier estimate of still being under observation just before t.

    G(t−) = Π (1 − c(u) / r(u)) over the times u < t, where c(u) is the weight censored at u, and r(u) is c(u) plus
    the weight observed beyond u. So an event precedes a censoring at the same time. The first three arrays are (n,).
    The weights 1 / G(min(T, h)−) are those of Blanche, Holt and Scheike (2023).
    """
    times, place = np.unique(time, return_inverse=True)
    ending = np.bincount(place, weights)
    lost = np.bincount(place, weights * censored)
    beyond = np.append(ending[:0:-1].cumsum()[::-1], 0)
    staying = np.divide(beyond, beyond + lost, out=np.ones(len(times)), where=lost > 0)
    chances: Floats = np.append(1, staying.cumprod())[times.searchsorted(at)]
    return chances
