"""The Bernoulli log-likelihood with the logit link, and its penalised forms."""

from dataclasses import dataclass, replace

import numpy as np

from service.stats.arrays import Floats, Ints, blocks, gram, invert, quadratic

Z95 = 1.959963984540054


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """Rows to fit. `x` is (n, p) in column order: ones, then centred and scaled terms. `y` is 0 or 1.

    `weights` are positive sampling weights with a mean of about 1; None stands for all ones.
    `offset` is added to each row's log-odds. Rows that share a number in `patients` are one patient's.
    """

    x: Floats
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    patients: Ints | None = None

    def take(self, rows: Ints) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        offset = None if self.offset is None else self.offset[rows]
        patients = None if self.patients is None else self.patients[rows]
        return Sample(
            x=self.x.T.take(rows, axis=1).T, y=self.y[rows], weights=weights, offset=offset, patients=patients
        )

    def keep(self, columns: Ints) -> "Sample":
        return self if len(columns) == self.x.shape[1] else replace(self, x=self.x.T[columns].T)

    def logits(self, beta: Floats) -> Floats:
        """(n,) for one β, or (m, n) for m of them."""
        eta = beta @ self.x.T
        return eta if self.offset is None else eta + self.offset

    def paired_logits(self, rows: Ints, betas: Floats) -> Floats:
        """Each of m rows under its own β."""
        eta: Floats = np.vecdot(self.x[rows], betas)
        return eta if self.offset is None else eta + self.offset[rows]


@dataclass(frozen=True, eq=False)
class Iterate:
    """An objective at one β: its value, gradient and negative Hessian, and each row's log-odds.

    `information` only approximates that Hessian unless `exact`. `noise` is rounding in the value beyond a sum's.
    """

    beta: Floats
    value: float
    gradient: Floats
    information: Floats
    eta: Floats
    exact: bool = True
    noise: float = 0.0

    def inverse(self) -> Floats:
        # Separation leaves H singular. A ridge the size of its rounding error keeps the inverse finite.
        return invert(self.information + np.diag(1e-15 * (len(self.eta) + self.information.diagonal())))


def expit(eta: Floats) -> Floats:
    """The mean function, 1 / (1 + e^−η)."""
    risk: Floats = 1 / (1 + np.exp(-np.maximum(eta, -700.0)))
    return risk


def variance(eta: Floats) -> Floats:
    """μ(1 − μ), exact in both tails."""
    tail: Floats = np.exp(-np.abs(eta))
    return tail / (1 + tail) ** 2


def skew(eta: Floats) -> Floats:
    """The variance's derivative, μ(1 − μ)(1 − 2μ)."""
    return -variance(eta) * np.tanh(eta / 2)


def losses(eta: Floats, y: Floats) -> Floats:
    """Each row's negative log-likelihood, on the logit scale: a risk rounds to 1 above a logit of 37."""
    return np.maximum(eta, 0) - y * eta + np.log1p(np.exp(-np.abs(eta)))


def ridge_weights(penalty: float, n_columns: int) -> Floats:
    """The penalty on each coefficient: none on the intercept."""
    weights = np.full(n_columns, penalty)
    weights[0] = 0
    return weights


def likelihood(sample: Sample, beta: Floats, penalty: float = 0.0) -> Iterate:
    """ℓ(β) = Σ yη − log(1 + e^η), less ½·penalty·Σ slopes², in one pass over the rows."""
    ridge = ridge_weights(penalty, len(beta))
    value, gradient, information = -0.5 * ridge @ beta**2, -ridge * beta, np.diag(ridge)
    eta = np.zeros(len(sample.y)) if sample.offset is None else sample.offset.copy()
    for rows in blocks(*sample.x.shape):
        x, side, logit = sample.x[rows].T, sample.y[rows] - 0.5, eta[rows]
        logit += beta @ x
        root = np.exp(-0.5 * np.abs(logit))
        likelier = 1 / (1 + root * root)
        value += 2 * np.minimum(side * logit, 0).sum() + np.log(likelier).sum()
        gradient += x @ (side - np.copysign(likelier - 0.5, logit))
        weighted = x * (root * likelier)
        information += weighted @ weighted.T
    return Iterate(beta, float(value), gradient, information, eta)


def score(sample: Sample, beta: Floats, penalty: float = 0.0) -> Floats:
    """The gradient alone, Xᵀ(y − μ) less the penalty's, at a fraction of the cost."""
    gradient = -ridge_weights(penalty, len(beta)) * beta
    for rows in blocks(*sample.x.shape):
        x = sample.x[rows].T
        eta = beta @ x if sample.offset is None else beta @ x + sample.offset[rows]
        gradient += x @ (sample.y[rows] - expit(eta))
    return gradient


def firth_likelihood(sample: Sample, beta: Floats) -> Iterate:
    """ℓ(β) + ½·log|H| (Firth 1993). The curvature is about that of the data with each row weighted 1 + its leverage."""
    plain = likelihood(sample, beta)
    with np.errstate(all="ignore"):
        sign, log_determinant = np.linalg.slogdet(plain.information)
    weights, inverse = variance(plain.eta), plain.inverse()
    leverage = (weights * quadratic(sample.x, inverse)).clip(0, 1)
    usual = leverage.mean()
    high = np.flatnonzero(leverage > usual + 0.05)
    return Iterate(
        beta,
        plain.value + 0.5 * log_determinant if sign > 0 else -np.inf,
        plain.gradient + (leverage * (0.5 - expit(plain.eta))) @ sample.x,
        (1 + usual) * plain.information + gram(sample.x[high], weights[high] * (leverage[high] - usual)),
        plain.eta,
        exact=False,
        # log|H| loses as many digits as H's condition number has, which for a spline can be ten.
        noise=min(1e-15 * len(weights) * abs(inverse.trace()), 1e-5),
    )
