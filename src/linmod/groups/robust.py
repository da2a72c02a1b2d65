"""The standard errors of `inference.covariance` for a whole cohort. All but the classical take one more pass."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import EPSILON, EXACT_INTEGERS, Indices, Mask, Matrix, Vector
from linmod.design.request import Request
from linmod.design.selection import Selection
from linmod.groups.algebra import TOLERANCE, Solutions, cholesky, diagonal, invert
from linmod.groups.blocks import Block, Grouping, cross_products, in_groups, transform
from linmod.groups.keys import key_column, merge_tables
from linmod.inference.covariance import FULL_LEVERAGE, LEVERAGE_POWER, cluster_scale, default_lag, independent_scale
from linmod.inference.measures import wald_f

_MOST_LAGGED_ROWS = 20_000  # a group's rows times its lag; beyond this the single fit's running sums are faster


class Errors(NamedTuple):
    """By group."""

    std_error: Matrix
    statistic: Vector  # of the overall F test
    df: Vector
    is_exact: Mask


@dataclass(frozen=True, eq=False)
class Classical:
    """Also the base of the others, which `summary` each batch, `merge` these, and give `errors` from the whole."""

    kind: str
    lag: int | None
    solutions: Solutions
    nobs: Vector
    first: int  # 1 if there is an intercept

    @staticmethod
    def suits(nobs: Vector, request: Request, lag: int | None) -> Mask:
        """The groups that it is meant for."""
        return np.ones(len(nobs), dtype=bool)

    def summary(self, block: Block, selection: Selection) -> Any:
        raise NotImplementedError

    @staticmethod
    def merge(first: Any, second: Any) -> Any:
        return first + second

    @property
    def df(self) -> Vector:
        return self.nobs - self.solutions.rank

    def errors(self, summary: Any) -> Errors:
        solutions = self.solutions
        variance = solutions.rss / np.where(self.df > 0, self.df, np.nan)
        statistic = (solutions.effects[self.first :] ** 2).sum(axis=0) / (solutions.rank - self.first) / variance
        return Errors(solutions.reach * np.sqrt(variance), statistic, self.df, solutions.is_exact)

    def _whitened(self, block: Block) -> Matrix:
        """[Z y]' √W becomes [Z K, residuals]' √W."""
        values = block.values[: len(self.solutions.whitener)]
        transform(values, block.by, self.solutions.whitener)
        return values

    def _scores(self, block: Block) -> Matrix:
        values = self._whitened(block)
        values[:-1] *= values[-1]
        return values[:-1]

    def _sandwich(self, upper: Matrix, scale: Vector, df: Vector, rank: Indices) -> Errors:
        """K (scale · middle) K', for a middle of at most `rank`. A variance that is mostly cancellation is inexact."""
        solutions, first = self.solutions, self.first
        middle = np.where(np.tri(len(upper), dtype=bool)[..., None], upper.transpose(1, 0, 2), upper)
        variances = np.einsum("jkg,jkg->jg", np.einsum("jig,ikg->jkg", solutions.inverse, middle), solutions.inverse)
        typical = solutions.reach**2 * np.maximum(diagonal(middle).max(axis=0), solutions.rss / self.nobs)
        is_clear = (solutions.rss > 0) & (EPSILON * typical <= TOLERANCE * variances).all(axis=0)
        is_exact = solutions.is_exact & (is_clear | np.isnan(scale))
        is_tested = is_exact & ~np.isnan(scale) & (rank >= solutions.rank - first)
        statistic = _wald(solutions.effects[first:], middle[first:, first:], solutions.kept[first:], is_tested) / scale
        return Errors(np.sqrt(scale * variances), statistic, df, is_exact)


class Independent(Classical):
    """HC0 to HC3. A summary is the middle, and in a last corner the sum of 1 / (1 − h) over rows of high leverage."""

    def summary(self, block: Block, selection: Selection) -> Matrix:
        values, by = self._whitened(block), block.by
        copies = 1.0 if selection.frequencies is None else np.maximum(block.arranged(selection.frequencies), 1)
        squares = values[-1] ** 2 / copies
        values[-1] = 0
        if power := LEVERAGE_POWER[self.kind]:
            leverage = np.einsum("ji,ji->i", values[:-1], values[:-1]) / copies
            squares /= (1 - leverage) ** power
            if len(high := np.flatnonzero(leverage > 0.9)):
                alone = leverage[high] > FULL_LEVERAGE
                pooled = by.spread(self.solutions.rss / np.maximum(self.df, 1))
                squares[high[alone]] = pooled[high[alone]]
                values[-1, high[~alone]] = (1 - leverage[high[~alone]]) ** -0.5
        values[:-1] *= np.sqrt(squares)
        return cross_products(values, by)

    def errors(self, summary: Matrix) -> Errors:
        scale = independent_scale(self.kind, self.nobs, self.df)
        errors = self._sandwich(summary[:-1, :-1], scale, self.df, self.solutions.rank)
        keeps_digits = (self.solutions.uncertainty * summary[-1, -1] <= TOLERANCE) | (self.df == 0)
        return errors._replace(is_exact=errors.is_exact & keeps_digits)


class Clustered(Classical):
    """A summary is some tables of the scores' sums by group and cluster."""

    def summary(self, block: Block, selection: Selection) -> list[pl.DataFrame]:
        clusters = key_column("cluster", selection.clusters)
        if block.places is not None:
            clusters = clusters.gather(block.arranged(np.arange(selection.size)))
        scores = {str(j): row for j, row in enumerate(self._scores(block))}
        table = pl.DataFrame({"group": block.by.spread(np.arange(block.by.count)), "cluster": clusters, **scores})
        return [_summed([table if selection.weights is None else table.filter(block.arranged(selection.weights) > 0)])]

    @staticmethod
    def merge(first: list[pl.DataFrame], second: list[pl.DataFrame]) -> list[pl.DataFrame]:
        return merge_tables(_summed, first, second)

    def errors(self, summary: list[pl.DataFrame]) -> Errors:
        table = summary[0] if len(summary) == 1 else _summed(summary)
        groups: Indices = table["group"].to_numpy()
        middle = cross_products(table.drop("group", "cluster").to_numpy().T, Grouping.of(groups, len(self.nobs)))
        count = np.bincount(groups, minlength=len(self.nobs))
        scale = cluster_scale(self.kind, self.nobs, self.df, count)
        errors = self._sandwich(middle, scale, count.astype(np.float64) - 1, count - 1)
        is_valid = count > 1  # the single fit words these faults
        if table["cluster"].dtype.is_float():
            is_valid[groups[np.abs(table["cluster"].to_numpy()) >= EXACT_INTEGERS]] = False
        return errors._replace(is_exact=errors.is_exact & is_valid)


def _summed(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables).group_by("group", "cluster", maintain_order=True).sum()


class _Series(NamedTuple):
    """Each group's scores in time order, and a middle that stands for those that were cut from their midst."""

    lags: Indices
    groups: Indices
    scores: Matrix
    cut: Matrix | float = 0.0

    def rows(self, places: Indices) -> _Series:
        return self._replace(groups=self.groups[places], scores=self.scores.take(places, axis=1))

    def middle(self) -> Matrix:
        """Σ (1 − |t − u| / (lag + 1)) sₜ sᵤ' over the pairs of a group's rows that are at most `lag` apart."""
        lags, groups, scores, cut = self.rows(in_groups(self.groups, len(self.lags))[0])
        step, earlier = 1 / (lags[groups] + 1), np.zeros_like(scores)
        for j in range(1, lags.max() + 1):
            earlier[:, j:] += scores[:, :-j] * (np.maximum(1 - j * step[j:], 0) * (groups[j:] == groups[:-j]))
        by = Grouping.of(groups, len(lags))
        return cut + cross_products(scores + earlier, by) - cross_products(earlier, by)

    def ends(self) -> _Series:
        """Only the first and last `lag` scores of a group can pair with those of other batches."""
        order, edges = in_groups(self.groups, len(self.lags))
        groups, places, bounds = self.groups[order], np.arange(len(order)), np.array(edges)
        is_end = np.minimum(places - bounds[groups], bounds[groups + 1] - 1 - places) < self.lags[groups]
        ends = self.rows(order[is_end])._replace(cut=0.0)
        return ends._replace(cut=self.middle() - ends.middle())


class NeweyWest(Classical):
    @staticmethod
    def suits(nobs: Vector, request: Request, lag: int | None) -> Mask:
        lags = _lags(nobs, lag)
        return (lags < nobs) & (lags * nobs <= _MOST_LAGGED_ROWS) & (request.frequencies is None)

    def summary(self, block: Block, selection: Selection) -> _Series:
        series = _Series(_lags(self.nobs, self.lag), block.by.spread(np.arange(block.by.count)), self._scores(block))
        return series if selection.weights is None else series.rows(np.flatnonzero(block.arranged(selection.weights)))

    @staticmethod
    def merge(first: _Series, second: _Series) -> _Series:
        groups, scores = np.append(first.groups, second.groups), np.hstack([first.scores, second.scores])
        both = _Series(first.lags, groups, scores, first.cut + second.cut)
        return both.ends() if len(groups) > 8 * first.lags.sum() else both

    def errors(self, summary: _Series) -> Errors:
        scale = independent_scale(self.kind, self.nobs, self.df)
        return self._sandwich(summary.middle(), scale, self.df, self.solutions.rank)


def _lags(nobs: Vector, lag: int | None) -> Indices:
    return np.full(len(nobs), default_lag(nobs) if lag is None else lag).astype(np.intp)


def estimator_for(kind: str, request: Request) -> type[Classical]:
    if request.cluster is not None:
        return Clustered
    return {"classical": Classical, "newey-west": NeweyWest}.get(kind, Independent)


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
