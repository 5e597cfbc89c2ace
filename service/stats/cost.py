"""What fits cost, in seconds of one ordinary core, so that work past a limit is refused before it starts."""

from service.stats.fit.procedure import Procedure
from service.stats.shortcuts.chord import Neighbourhood
from service.stats.shortcuts.firth_chord import FirthNeighbourhood


def pass_seconds(n_rows: int, n_columns: int) -> float:
    """One evaluation of the likelihood with its gradient and Hessian."""
    return 1e-4 + n_rows * (2e-8 + 1.5e-9 * n_columns + 3e-11 * n_columns**2) + 1.5e-10 * n_columns**3


def chord_seconds(n_rows: int, n_columns: int) -> float:
    """One iteration of one fit in a batch near a known one."""
    return 2e-6 + n_rows * (3e-9 + 1e-10 * n_columns) + 2e-10 * n_columns**2


def nearby_seconds(near: Neighbourhood, changed: float) -> float:
    """One fit in a batch, to a resample that changes this share of the rows. 0 stands for leaving one row out."""
    n_rows, n_columns = len(near.sample.y), len(near.fit.step)
    iterations: float = 1 + 30 * n_columns / n_rows + 5 * changed**0.25
    if isinstance(near, FirthNeighbourhood):
        per_pair = 5e-11 + 6e-10 * min(n_rows / 4e6, 1)  # The more rows, the fewer folds share a batch.
        return (1 + 2 * iterations) * (n_rows * (1.2e-8 + per_pair * n_columns**2) + 2e-8 * n_columns**2)
    own_hessian = 4e-5 + 3e-9 * n_rows + 1e-10 * n_columns**3 + changed * pass_seconds(n_rows, n_columns)
    return iterations * chord_seconds(n_rows, n_columns) + own_hessian * (changed > 0)


def series_seconds(n_rows: int, n_columns: int) -> float:
    """The leave-one-out series for all rows."""
    return n_rows * (2e-7 + 3e-10 * n_columns**2 + 2e-11 * n_columns**3)


def measure_seconds(n_rows: int) -> float:
    """All metrics of one set of risks."""
    return 5e-4 + 1.5e-7 * n_rows


def development_seconds(procedure: Procedure, n_rows: int, n_columns: int, firth: bool) -> float:
    """One run of the whole procedure."""
    passes = (4 + 40 * n_columns / n_rows) * (2.5 + 8 * n_columns / n_rows if firth else 1)
    if procedure.estimator.is_sparse:
        passes = 150 * min(1, (100 / n_columns) ** 1.5) + 10 if procedure.is_tuned else 10
    elif procedure.is_tuned:
        passes = 45
    steps = len(procedure.removable) if procedure.select else 0
    # Under separation no bound spares a test, and the first fit is slow.
    selection = 50 + 2 * steps**2 if firth and steps else 3 * steps
    return (passes + selection) * pass_seconds(n_rows, n_columns)
