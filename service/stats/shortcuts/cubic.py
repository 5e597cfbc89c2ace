"""The third derivative of −ℓ, T = Σ wⱼ(1 − 2μⱼ) zⱼ⊗zⱼ⊗zⱼ, in coordinates where H = I."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from service.stats.arrays import Floats, blocks
from service.stats.fit.likelihood import Iterate, skew

Precision = TypeVar("Precision", np.float32, np.float64)


class ThirdDerivative:
    """It enters only second-order terms, so single precision is ample."""

    def __init__(self, x: Floats, point: Iterate) -> None:
        self._root = np.linalg.cholesky(point.information)
        whiten, third = np.linalg.inv(self._root), skew(point.eta).astype(np.float32)
        self._copies = pair_copies(len(whiten))
        parts = list(blocks(len(x), len(self._copies) // 4, fewest=256))
        self._whitened = [(whiten @ x[rows].T).astype(np.float32) for rows in parts]
        self._tensor = np.zeros((len(whiten), len(self._copies)))
        for rows, z in zip(parts, self._whitened, strict=True):
            self._tensor += (z * third[rows]) @ pairs(z).T

    def along_rows(self) -> Floats:
        """T[zᵢ, zᵢ, zᵢ] for every row."""
        folded = (self._tensor * self._copies).astype(np.float32)
        return np.concatenate([np.einsum("ji,ji->i", folded @ pairs(z), z) for z in self._whitened], dtype=np.float64)

    def squared(self) -> Floats:
        """The matrix of tr(H⁻¹ ∂ₐH H⁻¹ ∂ᵦH), in the sample's coordinates."""
        square: Floats = self._root @ ((self._tensor * self._copies) @ self._tensor.T) @ self._root.T
        return square


def pairs(z: NDArray[Precision]) -> NDArray[Precision]:
    """The upper triangle of z⊗z, for z (p, rows)."""
    products, start = np.empty((len(z) * (len(z) + 1) // 2, z.shape[1]), z.dtype), 0
    for j, row in enumerate(z):
        np.multiply(row, z[j:], out=products[start : start + len(z) - j])
        start += len(z) - j
    return products


def pair_copies(width: int) -> Floats:
    """How often each of those products occurs in z⊗z."""
    return np.where(np.equal(*np.triu_indices(width)), 1.0, 2.0)
