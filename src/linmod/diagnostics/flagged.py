"""The rows that stand out, found in one pass that keeps only the worst of them."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from operator import add
from typing import Any, Literal

import numpy as np

from linmod.arrays import Indices, Mask, Vector
from linmod.diagnostics.findings import SIGNIFICANCE
from linmod.diagnostics.influence import Influence, Scale, directions
from linmod.errors import LinmodError
from linmod.fit import Fit
from linmod.inference.distributions import t_critical
from linmod.inference.rowwise import Multiplier, copies, pieces
from linmod.rows import Rows

type Cutoff = float | Literal["textbook"] | None

MOST_LISTED = 1000
_GLIMPSE = 2048


def checked_cutoff(name: str, value: object, textbook: float) -> float | None:
    if value is None or (isinstance(value, str) and value == "textbook"):
        return None if value is None else textbook
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise LinmodError(f'{name} must be a positive number or "textbook", not {value!r}.')
    return float(value)


@dataclass(frozen=True)
class Cutoffs:
    """A row is flagged if it is beyond any of these."""

    rstudent: float = math.inf
    hat: float = math.inf
    cooks_d: float = math.inf
    dfbetas: float = math.inf
    chosen: bool = False

    @staticmethod
    def of(fit: Fit, leverage: Cutoff = None, cooks: Cutoff = None, dfbetas: Cutoff = None) -> Cutoffs:
        """The chosen ones. With none: outliers, and rows that move a coefficient by over a standard error."""
        multiple = checked_cutoff("leverage", leverage, 2)
        limits = (
            multiple and multiple * fit.solution.rank / fit.nobs,
            checked_cutoff("cooks", cooks, 4 / max(fit.df_residual, 1)),
            checked_cutoff("dfbetas", dfbetas, 2 / math.sqrt(fit.nobs)),
        )
        if any(limits):
            hat, cooks_d, moved = (limit or math.inf for limit in limits)
            return Cutoffs(math.inf, hat, cooks_d, moved, chosen=True)
        return Cutoffs(rstudent=outlier_limit(fit), dfbetas=1.0)


def outlier_limit(fit: Fit, level: float = SIGNIFICANCE) -> float:
    """The studentised residual that any of the n rows passes by chance with at most this probability."""
    return float(t_critical(1 - level / fit.nobs, fit.df_residual - 1))


def _bar(keys: Vector, most: int) -> float:
    """The least of the `most` largest keys, if there are so many."""
    known = keys[keys == keys]
    return float(np.partition(known, -most)[-most]) if len(known) >= most > 0 else -np.inf


def largest(keys: Vector, most: int | None) -> Indices:
    """The places of the largest keys, largest first. Ties keep their order, and NaN is left out."""
    places = np.flatnonzero(keys >= (-np.inf if most is None else _bar(keys[:_GLIMPSE], most)))
    if most is not None and len(places) > most:  # few keys beat the best of the first ones
        places = places[keys[places] >= _bar(keys[places], most)]
    return places[np.argsort(-keys[places], kind="stable")[:most]]


@dataclass(frozen=True, eq=False)
class Listed:
    """Some rows and their measures, worst first. Adding two merges them."""

    key: Vector
    positions: Indices
    hat: Vector
    rstudent: Vector
    cooks_d: Vector
    moved: Indices  # the column whose coefficient the row moves most; a slope, if there is one
    dfbetas: Vector  # by how many standard errors; infinite if the row alone determines it
    change: Vector  # b − b₍ᵢ₎, over the coefficient's `unit_errors`

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, rows: Any) -> Listed:
        return Listed(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __add__(self, other: Listed) -> Listed:
        both = Listed(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))
        return both[largest(both.key, MOST_LISTED)]


@dataclass(frozen=True, eq=False)
class Standouts:
    outliers: Listed  # beyond the Bonferroni limit
    outlier_count: float
    outlier_squares: float  # their sum of squared standardised residuals
    flagged: Listed  # by Cook's distance
    flagged_count: float
    most_distant: tuple[float, int]  # the largest |rstudent|, and minus its row's position: the first wins a tie
    most_hat: float
    most_cooks_d: float

    @property
    def most_rstudent(self) -> float:
        return self.most_distant[0]

    def __add__(self, other: Standouts) -> Standouts:
        merges = ((each.name, max if each.name.startswith("most") else add) for each in fields(self))
        return Standouts(*(merge(getattr(self, name), getattr(other, name)) for name, merge in merges))


def flag(each: Influence, cutoffs: Cutoffs, along: Multiplier) -> Mask:
    """Which rows are beyond the cut-offs, given the `directions`."""
    flagged = (np.abs(each.rstudent) > cutoffs.rstudent) | (each.hat > cutoffs.hat)
    if cutoffs.cooks_d < math.inf:
        flagged |= each.cooks_d > cutoffs.cooks_d
    if not cutoffs.chosen:
        flagged |= each.hat == 1
    # No coefficient moves by more than DFFITS, so most rows need no closer look.
    doubtful = np.flatnonzero((np.abs(each.dffits) > cutoffs.dfbetas) & ~flagged)
    if len(doubtful):
        pull = np.abs(each.scaled_pull[doubtful])
        for part, matrix in pieces(each.rows.matrix.part(doubtful), each.scale.rank):
            flagged[doubtful[part]] = np.abs(along(matrix)).max(axis=0) * pull[part] > cutoffs.dfbetas
    return flagged


def _listed(each: Influence, chosen: Indices, keys: Vector, along: Multiplier) -> Listed:
    order = largest(keys, MOST_LISTED)
    places, rows = chosen[order], each.rows
    if not len(places):
        return Listed(keys[:0], places, keys[:0], keys[:0], keys[:0], places, keys[:0], keys[:0])
    moved, reach = np.full(len(places), -1), np.zeros(len(places))
    if rank := rows.solution.rank:
        first = int(rows.design.layout.intercept and rank > 1)
        reaches = along(rows.matrix.part(places))
        strongest = first + np.abs(reaches[first:]).argmax(axis=0)
        moved, reach = rows.solution.kept[strongest], reaches[strongest, np.arange(len(places))]
    with np.errstate(invalid="ignore"):
        dfbetas = np.where(each.hat[places] == 1, np.inf, reach * each.scaled_pull[places])
    measures = each.hat[places], each.rstudent[places], each.cooks_d[places]
    return Listed(keys[order], rows.selection.positions[places], *measures, moved, dfbetas, reach * each.pull[places])


def standouts(fit: Fit, cutoffs: Cutoffs | None = None) -> Standouts:
    limits, limit = cutoffs or Cutoffs.of(fit), outlier_limit(fit)
    scale, along = Scale.of(fit), directions(fit)

    def scan(rows: Rows) -> Standouts:
        each, counts = Influence(rows, scale), copies(rows)
        size, cooks_d = np.abs(each.rstudent), each.cooks_d
        outliers, flagged = np.flatnonzero(size > limit), np.flatnonzero(flag(each, limits, along))
        outlier_counts = np.ones(len(outliers)) if counts is None else counts[outliers]
        farthest = float(np.fmax.reduce(size, initial=0))
        return Standouts(
            _listed(each, outliers, size[outliers], along),
            float(outlier_counts.sum()),
            float(outlier_counts @ each.rstandard[outliers] ** 2),
            _listed(each, flagged, np.nan_to_num(cooks_d[flagged], nan=np.inf), along),
            len(flagged) if counts is None else float(counts[flagged].sum()),
            (farthest, -int(rows.selection.positions[np.argmax(size == farthest)]) if farthest else 0),
            *(float(np.fmax.reduce(values, initial=0)) for values in (each.hat, cooks_d)),
        )

    return fit.remember(f"standouts {limits}", lambda: fit.fold(scan, Standouts.__add__))
