"""The robust and clustered errors of `inference.covariance` for a whole cohort, from one more pass."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import EPSILON, EXACT_INTEGERS, Indices, Mask, Matrix, Vector
from linmod.design.selection import Selection
from linmod.groups.algebra import TOLERANCE, Solutions, cholesky, diagonal, invert
from linmod.groups.blocks import Block, Grouping, cross_products, transform
from linmod.groups.keys import key_column
from linmod.inference.covariance import FULL_LEVERAGE, LEVERAGE_POWER
from linmod.inference.measures import wald_f


class Errors(NamedTuple):
    """By group."""

    std_error: Matrix
    statistic: Vector  # of the overall F test
    df: Vector
    is_exact: Mask


def classical(solutions: Solutions, nobs: Vector, first: int) -> Errors:
    df = nobs - solutions.rank
    variance = solutions.rss / np.where(df > 0, df, np.nan)
    statistic = (solutions.effects[first:] ** 2).sum(axis=0) / (solutions.rank - first) / variance
    return Errors(solutions.reach * np.sqrt(variance), statistic, df, solutions.is_exact)


@dataclass(frozen=True, eq=False)
class Independent:
    """HC0 to HC3. A summary is the middle, and in a last corner the sum of 1 / (1 − h) over rows of high leverage."""

    kind: str
    solutions: Solutions
    nobs: Vector

    def summary(self, block: Block, selection: Selection) -> Matrix:
        values, by = _whitened(block, self.solutions), block.by
        copies = 1.0 if selection.frequencies is None else np.maximum(block.arranged(selection.frequencies), 1)
        squares = values[-1] ** 2 / copies
        values[-1] = 0
        if power := LEVERAGE_POWER[self.kind]:
            leverage = np.einsum("ji,ji->i", values[:-1], values[:-1]) / copies
            squares /= (1 - leverage) ** power
            if len(high := np.flatnonzero(leverage > 0.9)):
                alone = leverage[high] > FULL_LEVERAGE
                pooled = by.spread(self.solutions.rss / np.maximum(self.nobs - self.solutions.rank, 1))
                squares[high[alone]] = pooled[high[alone]]
                values[-1, high[~alone]] = (1 - leverage[high[~alone]]) ** -0.5
        values[:-1] *= np.sqrt(squares)
        return cross_products(values, by)

    merge = staticmethod(np.add)

    def errors(self, cross: Matrix, first: int) -> Errors:
        df = self.nobs - self.solutions.rank
        scale = np.where(df > 0, self.nobs / df if self.kind == "HC1" else 1.0, np.nan)
        errors = _sandwich(self.solutions, cross[:-1, :-1], scale, self.nobs, df, first, self.solutions.rank)
        keeps_digits = (self.solutions.uncertainty * cross[-1, -1] <= TOLERANCE) | (df == 0)
        return errors._replace(is_exact=errors.is_exact & keeps_digits)


@dataclass(frozen=True, eq=False)
class Clustered:
    """A summary is some tables of the scores' sums by group and cluster."""

    kind: str
    solutions: Solutions
    nobs: Vector

    def summary(self, block: Block, selection: Selection) -> list[pl.DataFrame]:
        values = _whitened(block, self.solutions)
        values[:-1] *= values[-1]
        clusters = key_column("cluster", selection.clusters)
        if block.places is not None:
            clusters = clusters.gather(block.arranged(np.arange(selection.size)))
        scores = {str(j): row for j, row in enumerate(values[:-1])}
        table = pl.DataFrame({"group": block.by.spread(np.arange(block.by.count)), "cluster": clusters, **scores})
        return [_summed([table if selection.weights is None else table.filter(block.arranged(selection.weights) > 0)])]

    @staticmethod
    def merge(first: list[pl.DataFrame], second: list[pl.DataFrame]) -> list[pl.DataFrame]:
        """Tables wait until they outweigh the first, so that the work stays linear."""
        tables = first + second
        return [_summed(tables)] if sum(map(len, tables[1:])) > 2 * len(tables[0]) else tables

    def errors(self, tables: list[pl.DataFrame], first: int) -> Errors:
        table, df = tables[0] if len(tables) == 1 else _summed(tables), self.nobs - self.solutions.rank
        groups: Indices = table["group"].to_numpy()
        middle = cross_products(table.drop("group", "cluster").to_numpy().T, Grouping.of(groups, len(df)))
        count = np.bincount(groups, minlength=len(df))
        scale = np.where(df > 0, count / (count - 1) * (1 if self.kind == "HC0" else (self.nobs - 1) / df), np.nan)
        errors = _sandwich(self.solutions, middle, scale, self.nobs, (count - 1).astype(np.float64), first, count - 1)
        is_valid = count > 1  # the single fit words these faults
        if table["cluster"].dtype.is_float():
            is_valid[groups[np.abs(table["cluster"].to_numpy()) >= EXACT_INTEGERS]] = False
        return errors._replace(is_exact=errors.is_exact & is_valid)


def _summed(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables).group_by("group", "cluster", maintain_order=True).sum()


def _whitened(block: Block, solutions: Solutions) -> Matrix:
    """[Z y]' √W becomes [Z K, residuals]' √W."""
    values = block.values[: len(solutions.whitener)]
    transform(values, block.by, solutions.whitener)
    return values


def _sandwich(
    solutions: Solutions, upper: Matrix, scale: Vector, nobs: Vector, df: Vector, first: int, rank: Indices
) -> Errors:
    """K (scale · middle) K', for a middle of at most `rank`. A variance that is mostly cancellation is not exact."""
    middle = np.where(np.tri(len(upper), dtype=bool)[..., None], upper.transpose(1, 0, 2), upper)
    variances = np.einsum("jkg,jkg->jg", np.einsum("jig,ikg->jkg", solutions.inverse, middle), solutions.inverse)
    typical = solutions.reach**2 * np.maximum(diagonal(middle).max(axis=0), solutions.rss / nobs)
    is_clear = (solutions.rss > 0) & (EPSILON * typical <= TOLERANCE * variances).all(axis=0)
    is_exact = solutions.is_exact & (is_clear | np.isnan(scale))
    is_tested = is_exact & ~np.isnan(scale) & (rank >= solutions.rank - first)
    statistic = _wald(solutions.effects[first:], middle[first:, first:], solutions.kept[first:], is_tested) / scale
    return Errors(np.sqrt(scale * variances), statistic, df, is_exact)


def _wald(effects: Matrix, middle: Matrix, kept: Mask, wanted: Mask) -> Vector:
    """`wald_f` of each wanted group: by Cholesky, unless the middle is close to singular."""
    factor = cholesky(middle, np.zeros_like(effects))
    inverse = invert(factor)
    statistic = (np.einsum("jg,jkg->kg", effects, inverse) ** 2).sum(axis=0) / kept.sum(axis=0)
    condition = diagonal(middle).sum(axis=0) * np.einsum("jkg,jkg->g", inverse, inverse)
    is_clear = ((diagonal(factor) > 0) == kept).all(axis=0) & (condition < 1e10)
    for group in np.flatnonzero(wanted & ~is_clear).tolist():
        own = kept[:, group]
        statistic[group] = wald_f(effects[own, group], middle[..., group][np.ix_(own, own)], 1.0)
    return np.where(wanted, statistic, np.nan)
