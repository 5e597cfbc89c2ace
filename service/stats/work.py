"""What fits cost, in seconds of one ordinary core, so that work past a limit is refused before it starts."""

from service.stats.procedure import Procedure


def pass_seconds(n_rows: int, n_columns: int) -> float:
    """One evaluation of the likelihood with its gradient and Hessian."""
    return 5e-5 + n_rows * (2e-8 + 1.5e-9 * n_columns + 3e-11 * n_columns**2) + 5e-11 * n_columns**3


def chord_seconds(n_rows: int, n_columns: int) -> float:
    """One fit in a batch near a known one, less a row, a patient or a term."""
    iterations = 2 + 40 * n_columns / n_rows
    return 1e-5 + iterations * (n_rows * (2.5e-9 + 8e-11 * n_columns) + 1e-9 * n_columns**2)


def resample_seconds(n_rows: int, n_columns: int) -> float:
    """One fit in a batch to bootstrap resamples, each with its own H. A fold of k-fold takes about half as long."""
    return pass_seconds(n_rows, n_columns) + chord_seconds(n_rows, n_columns)


def development_seconds(procedure: Procedure, n_rows: int, n_columns: int, firth: bool) -> float:
    """One run of the whole procedure."""
    passes = (4 + 40 * n_columns / n_rows) * (2.5 if firth else 1)
    if procedure.choice == "ridge" and procedure.penalty is None:
        passes = 60
    steps = len(procedure.blocks)
    selection = steps * (2 * pass_seconds(n_rows, n_columns) + steps / 2 * chord_seconds(n_rows, n_columns))
    return passes * pass_seconds(n_rows, n_columns) + selection
