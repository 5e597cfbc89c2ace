"""The Bernoulli log-likelihood with the logit link, and its penalised forms.

Throughout, η = Xβ + offset are the log-odds, μ = 1/(1 + e^−η) the risks, and w the sampling weights.
"""

from dataclasses import dataclass, replace

import numpy as np

from service.stats.arrays import ROUNDING_ERROR, Floats, Ints, blocks, gram, invert, quadratic

Z95 = 1.959963984540054

LOWEST_LOGIT = -700.0
"""Below this, e^−η overflows."""

HIGH_LEVERAGE = 0.05
"""Firth's curvature gives a row its own leverage when that is this far above the mean, and otherwise the mean."""

MOST_NOISE = 1e-5
"""More rounding than this in Firth's objective is never excused, or a step downhill could pass for one uphill."""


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

    @property
    def needs_sandwich(self) -> bool:
        """With weights, or several rows per patient, ℓ is no true likelihood: H⁻¹ and ratio tests do not hold."""
        return self.weights is not None or self.patients is not None

    @property
    def total_weight(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def least_weight(self) -> float:
        return 1.0 if self.weights is None else float(self.weights.min())

    @property
    def n_effective(self) -> float:
        """(Σw)²/Σw²: as many unweighted rows would give a mean as precise (Kish 1965)."""
        return len(self.y) if self.weights is None else self.total_weight**2 / float(self.weights @ self.weights)

    def take(self, rows: Ints) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        offset = None if self.offset is None else self.offset[rows]
        patients = None if self.patients is None else self.patients[rows]
        return Sample(
            x=self.x.T.take(rows, axis=1).T, y=self.y[rows], weights=weights, offset=offset, patients=patients
        )

    def keep(self, columns: Ints) -> "Sample":
        return self if len(columns) == self.x.shape[1] else replace(self, x=self.x.T[columns].T)

    def weighted(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Values with one entry per row along their last axis, times those rows' weights."""
        return values if self.weights is None else values * self.weights[rows]

    def mean(self, values: Floats) -> float:
        """The weighted mean of one value per row."""
        return float(self.weighted(values).sum()) / self.total_weight

    def logits(self, beta: Floats) -> Floats:
        """(n,) for one β, or (m, n) for m of them."""
        eta = beta @ self.x.T
        return eta if self.offset is None else eta + self.offset

    def paired_logits(self, rows: Ints, betas: Floats) -> Floats:
        """Each of m rows under its own β."""
        eta: Floats = np.vecdot(self.x[rows], betas)
        return eta if self.offset is None else eta + self.offset[rows]

    def log_likelihood(self, eta: Floats) -> float:
        """ℓ = Σ w(yη − log(1 + e^η)), for log-odds (n,)."""
        return -float(self.weighted(losses(eta, self.y)).sum())


@dataclass(frozen=True, eq=False)
class Iterate:
    """An objective at one β (p,): its value, gradient (p,) and negative Hessian (p, p), and the log-odds (n,).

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
        rounding = ROUNDING_ERROR * (len(self.eta) + self.information.diagonal())
        return invert(self.information + np.diag(rounding))


def expit(eta: Floats) -> Floats:
    """The mean function, 1 / (1 + e^−η)."""
    risk: Floats = 1 / (1 + np.exp(-np.maximum(eta, LOWEST_LOGIT)))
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
    """ℓ(β) − ½·penalty·Σ slopes², with ∇ℓ = Xᵀw(y − μ) and H = Xᵀ diag(wμ(1 − μ)) X, in one pass over the rows.

    All three come from one exponential, e^(−|η|/2), which cannot overflow.
    """
    ridge = ridge_weights(penalty, len(beta))
    value = -0.5 * ridge @ beta**2
    gradient = -ridge * beta
    information = np.diag(ridge)
    eta = np.zeros(len(sample.y)) if sample.offset is None else sample.offset.copy()
    for rows in blocks(*sample.x.shape):
        x, side, logit = sample.x[rows].T, sample.y[rows] - 0.5, eta[rows]
        logit += beta @ x
        log_root_odds = -0.5 * np.abs(logit)  # Of the less likely class.
        root_odds = np.exp(log_root_odds)
        likelier = 1 / (1 + root_odds * root_odds)  # The risk of the likelier class.
        value += sample.weighted(side * logit + log_root_odds + np.log(likelier), rows).sum()
        gradient += x @ sample.weighted(side - np.copysign(likelier - 0.5, logit), rows)
        deviation = root_odds * likelier  # √(μ(1 − μ))
        if sample.weights is not None:
            deviation *= np.sqrt(sample.weights[rows])
        scaled = x * deviation
        information += scaled @ scaled.T
    return Iterate(beta, float(value), gradient, information, eta)


def score(sample: Sample, beta: Floats, penalty: float = 0.0) -> Floats:
    """The gradient alone, Xᵀw(y − μ) less the penalty's, at a fraction of the cost. 2μ − 1 is tanh(η/2)."""
    gradient = -ridge_weights(penalty, len(beta)) * beta
    for rows in blocks(*sample.x.shape):
        x = sample.x[rows].T
        half_logit = 0.5 * beta @ x
        if sample.offset is not None:
            half_logit += 0.5 * sample.offset[rows]
        gradient += x @ sample.weighted(sample.y[rows] - 0.5 - 0.5 * np.tanh(half_logit), rows)
    return gradient


def firth_likelihood(sample: Sample, beta: Floats) -> Iterate:
    """ℓ(β) + ½·log|H| (Firth 1993), whose gradient is ∇ℓ + Xᵀh(½ − μ) with the leverages h = wμ(1 − μ)·xᵀH⁻¹x.

    The curvature is taken as that of the data with each row's weight raised by its leverage.
    """
    plain = likelihood(sample, beta)
    with np.errstate(all="ignore"):
        sign, log_determinant = np.linalg.slogdet(plain.information)
    variances, inverse = variance(plain.eta), plain.inverse()
    leverage = (sample.weighted(variances) * quadratic(sample.x, inverse)).clip(0, 1)
    usual = leverage.mean()
    excess = leverage - sample.weighted(np.full(len(leverage), usual))
    high = np.flatnonzero(excess > HIGH_LEVERAGE)
    return Iterate(
        beta,
        plain.value + 0.5 * log_determinant if sign > 0 else -np.inf,
        plain.gradient + (leverage * (0.5 - expit(plain.eta))) @ sample.x,
        (1 + usual) * plain.information + gram(sample.x[high], variances[high] * excess[high]),
        plain.eta,
        exact=False,
        # log|H| loses as many digits as H's condition number has, which for a spline can be ten.
        noise=min(ROUNDING_ERROR * len(variances) * abs(inverse.trace()), MOST_NOISE),
    )
