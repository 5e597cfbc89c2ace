"""The lasso (Tibshirani 1996): maximise ℓ(β) − κ Σ |slopes|, so κ is n times glmnet's λ.

It is solved by proximal Newton steps, each of which maximises a quadratic approximation of ℓ less the penalty. Tuning
follows all folds of a cross-validation down one path of penalties, and they share each step's Gram matrix.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.fit.active_set import maximise_penalised_quadratic
from service.stats.fit.interface import Estimate, Estimator, FitOptions
from service.stats.fit.likelihood import Sample, likelihood, score
from service.stats.fit.maximum_likelihood import maximum_or_direction
from service.stats.fit.newton import MOST_HALVINGS, MOST_ITERATIONS, SUM_ROUNDING, Fit
from service.stats.fit.separation import Separated, separating_columns
from service.stats.splits import stratified_folds

FOLDS = 10

PATH = np.geomspace(1, 1e-4, 49)
"""The penalties tried, as shares of the least that leaves every slope zero: glmnet's range, twelve to a decade."""

OVERFITTED = 1.1
"""The path ends once the held-out loss is this many times its least. Beyond, fits are slow and no better."""

PATH_TOLERANCE = 0.02
"""While tuning, each gradient may miss its condition by this share of κ: a tenth of the way to the next penalty."""

MOST_PATH_STEPS = 20
"""For one penalty. A fold that needs more is all but separated, and its loss is far from the least."""

TOLERANCE = 1e-9
"""The same share, for the estimate itself."""

GRADIENT_ROUNDING = 1e-12
"""The error of a gradient, for each row that it sums."""


@dataclass(frozen=True, eq=False)
class _Iterates:
    """m fits: `beta` and `gradient` are (m, p), `log_likelihood` is (m,), and each row's values are (m, n)."""

    beta: Floats
    log_likelihood: Floats
    gradient: Floats
    losses: Floats
    variances: Floats

    def objective(self, penalties: Floats) -> Floats:
        values: Floats = self.log_likelihood - np.vecdot(penalties, np.abs(self.beta))
        return values


class _Fits:
    """Lasso fits that step together: one without each fold or, with no `folds`, one to all rows.

    `folds` (n,) must be sorted, so that a fold is a slice of the rows.
    """

    def __init__(self, sample: Sample, penalised: Bools, start: Floats, folds: Ints | None = None) -> None:
        self.sample = sample
        self.weights = sample.weighted(np.ones((1, len(sample.y))))
        self.held_out = list[slice]()
        if folds is not None:
            numbers = np.arange(folds[-1] + 1)
            self.weights = self.weights * (folds != numbers[:, None])
            self.held_out = [slice(*ends) for ends in pairwise([*folds.searchsorted(numbers), len(folds)])]
        # A fit to nine tenths of the rows gets nine tenths of the penalty.
        self.shares = np.outer(self.weights.sum(axis=1) / sample.total_weight, penalised)
        self.at = self._evaluate(np.tile(start, (len(self.weights), 1)))
        self.trace = list[float]()

    def solve(self, penalty: float, tolerance: float, most_steps: int) -> bool:
        """Step from the last solution, and say whether every fit then meets the conditions of a maximum.

        Those are ∇ℓⱼ = κ·sign(βⱼ) where βⱼ ≠ 0, and |∇ℓⱼ| ≤ κ elsewhere.
        """
        penalties = penalty * self.shares
        allowed = tolerance * penalty + GRADIENT_ROUNDING * len(self.sample.y)
        for _ in range(most_steps):
            beta, gradient = self.at.beta, self.at.gradient
            miss = np.where(beta == 0, np.abs(gradient) - penalties, np.abs(gradient - penalties * np.sign(beta)))
            self.trace.append(float(self.at.objective(penalties).sum()))
            if miss.max() <= allowed:
                return True
            columns = np.flatnonzero(((beta != 0) | (miss >= 0)).any(axis=0))
            target = np.zeros_like(beta)
            target[:, columns] = maximise_penalised_quadratic(
                self._information(columns), gradient[:, columns], beta[:, columns], penalties[:, columns]
            )
            self.at = self._line_search(target, penalties)
        return False

    def held_out_loss(self) -> float:
        pairs = zip(self.at.losses, self.held_out, strict=True)
        return sum(float(self.sample.weighted(losses[rows], rows).sum()) for losses, rows in pairs)

    def _evaluate(self, beta: Floats) -> _Iterates:
        """ℓ and its gradient Xᵀw(y − μ) for each of m fits (m, p), from one exponential, e^−|η|."""
        eta = self.sample.logits(beta)
        side = self.sample.y - 0.5
        log_odds = -np.abs(eta)  # Of the less likely class.
        odds = np.exp(log_odds)
        likelier = 1 / (1 + odds)
        losses = -0.5 * log_odds - side * eta - np.log(likelier)
        residuals = side - np.copysign(likelier - 0.5, eta)
        gradient = (self.weights * residuals) @ self.sample.x
        return _Iterates(beta, -np.vecdot(self.weights, losses), gradient, losses, odds * likelier * likelier)

    def _information(self, columns: Ints) -> Floats:
        """(m, columns, columns). Each row gets its mean μ(1 − μ) over the fits that hold it, so one pass serves all."""
        curvature = np.einsum("mn,mn->n", self.weights, self.at.variances) / max(len(self.held_out) - 1, 1)
        scaled = self.sample.x.T[columns]
        scaled *= np.sqrt(curvature)
        parts = np.array([scaled[:, rows] @ scaled[:, rows].T for rows in self.held_out or [slice(None)]])
        return parts.sum(axis=0) - parts if self.held_out else parts

    def _line_search(self, target: Floats, penalties: Floats) -> _Iterates:
        """Halve each fit's step until its objective does not fall."""
        before = self.at.objective(penalties)
        for _ in range(MOST_HALVINGS):
            trial = self._evaluate(target)
            fell = trial.objective(penalties) < before - SUM_ROUNDING * (len(self.sample.y) - before)
            if not fell.any():
                return trial
            target = np.where(fell[:, None], (target + self.at.beta) / 2, target)
        return self.at


def tune_penalty(sample: Sample, penalised: Bools, null: Floats) -> float:
    """The penalty with the least log loss over ten stratified folds of whole patients. `null` has no penalised term."""
    patients = np.arange(len(sample.y))
    if sample.patients is not None:
        patients = np.unique(sample.patients, return_inverse=True)[1]
    n_folds = min(FOLDS, int(patients.max()) + 1)
    (folds,) = stratified_folds(sample.y, patients, n_folds, 1, np.random.default_rng(0))
    order = np.argsort(folds, kind="stable")
    fits = _Fits(sample.take(order), penalised, null, folds[order])

    largest = np.abs(score(sample, null))[penalised].max(initial=GRADIENT_ROUNDING * len(sample.y))
    losses = list[float]()
    for penalty in largest * PATH:
        fits.solve(penalty, PATH_TOLERANCE, MOST_PATH_STEPS)
        losses.append(fits.held_out_loss())
        if losses[-1] > OVERFITTED * min(losses):
            break
    return float(largest * PATH[np.argmin(losses)])


def _null_model(sample: Sample, penalised: Bools) -> Floats:
    """Maximum likelihood on the unpenalised columns. Where they separate the outcome, the lasso has no maximum."""
    free = sample.keep(np.flatnonzero(~penalised))
    found = maximum_or_direction(free, FitOptions())
    if not isinstance(found, Estimate):
        separating = np.zeros_like(penalised)
        separating[~penalised] = separating_columns(free)
        raise Separated(separating)
    beta = np.zeros(len(penalised))
    beta[~penalised] = found.beta
    return beta


def _estimate(sample: Sample, options: FitOptions) -> Estimate:
    penalised = np.arange(sample.x.shape[1]) > 0
    if options.unpenalised is not None:
        penalised[options.unpenalised] = False
    null = _null_model(sample, penalised)
    penalty = tune_penalty(sample, penalised, null) if options.penalty is None else options.penalty
    # Where collinear terms leave a choice, a start from the fit to all rows would let a held-out row make it.
    fits = _Fits(sample, penalised, null)
    converged = fits.solve(penalty, TOLERANCE, MOST_ITERATIONS)

    (beta,) = fits.at.beta
    point = replace(likelihood(sample, beta), value=fits.trace[-1])
    fit = Fit(point, point.inverse(), np.zeros_like(beta), fits.trace, converged)
    return Estimate("lasso", beta, fit.checked(), penalty)


def _degrees_of_freedom(found: Estimate) -> float:
    """The intercept and the slopes that are not zero (Zou, Hastie and Tibshirani 2007)."""
    return 1 + int(np.count_nonzero(found.beta[1:]))


LASSO = Estimator(
    title="The lasso",
    fit=_estimate,
    intervals=None,
    degrees_of_freedom=_degrees_of_freedom,
    takes_penalty=True,
    is_sparse=True,
)
