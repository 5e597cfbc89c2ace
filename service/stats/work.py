"""What fits cost, in seconds of one ordinary core, so that work past a limit is refused before it starts."""

from service.stats.procedure import Procedure


def pass_seconds(n_rows: int, n_columns: int) -> float:
    """One evaluation of the likelihood with its gradient and Hessian."""
    return 5e-5 + n_rows * (2e-8 + 1.5e-9 * n_columns + 3e-11 * n_columns**2) + 5e-11 * n_columns**3


def chord_seconds(n_rows: int, n_columns: int) -> float:
    """One fit in a batch near a known one."""
    return 2e-5 + 5 * (n_rows * (4e-9 + 1e-10 * n_columns) + 1e-9 * n_columns**2)


def development_seconds(procedure: Procedure, n_rows: int, n_columns: int, firth: bool) -> float:
    """One run of the whole procedure."""
    passes = 70 if procedure.choice == "ridge" and procedure.penalty is None else 20 if firth else 6
    steps = len(procedure.blocks)
    selection = steps * (4 * pass_seconds(n_rows, n_columns) + steps * chord_seconds(n_rows, n_columns))
    return passes * pass_seconds(n_rows, n_columns) + selection
