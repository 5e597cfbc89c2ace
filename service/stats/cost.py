"""What fits cost, in seconds of one ordinary core, so that work past a limit is refused before it starts."""

from service.stats.fit.procedure import Procedure


def pass_seconds(n_rows: int, n_columns: int) -> float:
    """One evaluation of the likelihood with its gradient and Hessian."""
    return 1e-4 + n_rows * (2e-8 + 1.5e-9 * n_columns + 3e-11 * n_columns**2) + 1.5e-10 * n_columns**3


def solver_step_seconds(n_rows: int, n_columns: int) -> float:
    """One iteration of gradient ascent or of the simplex."""
    return 3e-5 + n_rows * (3e-8 + 1.5e-9 * n_columns)


def chord_seconds(n_rows: int, n_columns: int, changed_share: float) -> float:
    """One fold in a batch of the chord method, if it changes this share of the rows. 0 stands for one row."""
    iteration = 2e-6 + n_rows * (3e-9 + 1e-10 * n_columns) + 2e-10 * n_columns**2
    seconds = chord_iterations(n_rows, n_columns, changed_share) * iteration
    if changed_share:
        own_inverse = 4e-5 + 3e-9 * n_rows + 1e-10 * n_columns**3
        seconds += own_inverse + changed_share * pass_seconds(n_rows, n_columns)
    return seconds


def chord_iterations(n_rows: int, n_columns: int, changed_share: float) -> float:
    """A fold lies further from the fit to all rows with fewer rows for each column, and with more rows changed."""
    return float(1 + 30 * n_columns / n_rows + 5 * changed_share**0.25)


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
