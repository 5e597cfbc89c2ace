"""The third derivative of −ℓ at the reference fit, T = Σ sⱼ zⱼ⊗zⱼ⊗zⱼ. The notation is that of `reference.py`."""

import numpy as np

from service.stats.arrays import Floats, blocks, invert
from service.stats.shortcuts.pairs import pair_copies, pairs
from service.stats.shortcuts.reference import ReferenceFit


class ThirdDerivative:
    """T, held as (p, p(p + 1)/2) since it is symmetric. Building it costs O(np³), as does applying it to n vectors."""

    def __init__(self, reference: ReferenceFit) -> None:
        self._cholesky, self._z = reference.cholesky, reference.whitened
        self._copies = pair_copies(len(self._z))
        skews = reference.skews.astype(np.float32)
        self._tensor = np.zeros((len(self._z), len(self._copies)))
        for rows in self._blocks(len(skews)):
            z = self._z[:, rows]
            self._tensor += (z * skews[rows]) @ pairs(z).T
        self._folded = (self._tensor * self._copies).astype(np.float32)

    def along_rows(self) -> Floats:
        """(n,): T[zᵢ, zᵢ, zᵢ] for every row."""
        result = np.empty(self._z.shape[1])
        for rows in self._blocks(len(result)):
            z = self._z[:, rows]
            result[rows] = np.einsum("ji,ji->i", self._folded @ pairs(z), z)
        return result

    def second_order_moves(self, moves: Floats) -> Floats:
        """For each of the moves d (m, p), the move −½H⁻¹T[d, d, ·] that makes up for the change in H along it."""
        whitened = (self._cholesky.T @ moves.T).astype(np.float32)
        contracted = np.empty(whitened.shape)
        for part in self._blocks(len(moves)):
            contracted[:, part] = self._folded @ pairs(whitened[:, part])
        return -0.5 * contracted.T @ invert(self._cholesky)

    def squared(self) -> Floats:
        """(p, p): tr(H⁻¹ ∂ₐH H⁻¹ ∂ᵦH) for each two coefficients a and b."""
        whitened = (self._tensor * self._copies) @ self._tensor.T
        square: Floats = self._cholesky @ whitened @ self._cholesky.T
        return square

    def _blocks(self, length: int) -> list[slice]:
        return list(blocks(length, len(self._copies) // 4, fewest=256))


def third_derivative_seconds(n_rows: int, n_columns: int) -> float:
    """Building T, and applying it once for each row."""
    return n_rows * (2e-7 + 3e-10 * n_columns**2 + 2e-11 * n_columns**3)
