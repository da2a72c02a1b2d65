"""Triangular factors."""

import numpy as np
lazy from scipy.linalg import lapack, solve_triangular

from linmod.arrays import Mask, Matrix, Vector

_SMALL, _LARGE = 48, 1000


def cholesky_in_order(cross: Matrix, floors: Vector) -> tuple[Matrix, Mask]:
    """Upper-triangular R with R'R = cross, and which columns are kept.

    A column whose squared pivot is not above its floor gets a zero row. There is no pivoting: as in R,
    of two columns that say the same thing, the later one goes.
    """
    try:
        factor = np.asarray(np.linalg.cholesky(cross), dtype=np.float64).T
        pivots = factor.diagonal()
        if all((kept := pivots * pivots > floors).tolist()):
            return factor, kept
    except np.linalg.LinAlgError:
        pass
    size = len(cross)
    factor, kept = np.zeros((size, size)), np.zeros(size, dtype=bool)
    if size <= _SMALL:
        for j in range(size):
            row = cross[j, j:] - factor[:j, j] @ factor[:j, j:]
            if row[0] > floors[j]:
                factor[j, j:], kept[j] = row / np.sqrt(row[0]), True
        return factor, kept
    half = size // 2
    factor[:half, :half], kept[:half] = cholesky_in_order(cross[:half, :half], floors[:half])
    rows = np.flatnonzero(kept)
    corner = solve_upper(factor[np.ix_(rows, rows)], cross[rows, half:], transposed=True)
    factor[rows, half:] = corner
    factor[half:, half:], kept[half:] = cholesky_in_order(cross[half:, half:] - corner.T @ corner, floors[half:])
    return factor, kept


def solve_upper(triangle: Matrix, right: Matrix, transposed: bool = False) -> Matrix:
    """R⁻¹ right, or R⁻ᵀ right, by substitution."""
    if len(triangle) > _SMALL:
        return np.asarray(solve_triangular(triangle, right, trans=int(transposed), check_finite=False))  # type: ignore[call-overload]
    # On an upper triangle, LU makes no swaps and is substitution; this spares importing scipy.linalg.
    if transposed:
        return np.asarray(np.linalg.solve(triangle.T[::-1, ::-1], right[::-1])[::-1], dtype=np.float64)
    return np.asarray(np.linalg.solve(triangle, right), dtype=np.float64)


def invert_upper(triangle: Matrix) -> Matrix:
    """R⁻¹. Middling sizes go by halves, since SciPy's own BLAS threads would compete with NumPy's."""
    size = len(triangle)
    if size <= _SMALL:
        return np.asarray(np.linalg.inv(triangle), dtype=np.float64)
    if size >= _LARGE:
        return np.asarray(lapack.dtrtri(triangle)[0])
    half, inverse = size // 2, np.zeros((size, size))
    first = inverse[:half, :half] = invert_upper(triangle[:half, :half])
    second = inverse[half:, half:] = invert_upper(triangle[half:, half:])
    inverse[:half, half:] = -(first @ triangle[:half, half:]) @ second
    return inverse
