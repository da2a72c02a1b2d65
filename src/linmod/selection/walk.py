"""A model that changes one term at a time, and the moves open to it."""

from typing import NamedTuple

import numpy as np

from linmod.arrays import Indices, Vector
from linmod.errors import LinmodError, counted
from linmod.selection import criteria
from linmod.selection.pool import Choice
from linmod.selection.sample import Sample
from linmod.selection.scope import Scope
from linmod.selection.span import Span

_TIE = 1e-11


class Move(NamedTuple):
    """A row of the history. The figures are those of the model after the move."""

    action: str  # "start", "add" or "drop"
    term: str | None
    df: int | None
    df_residual: int
    rss: float
    value: float


class Options(NamedTuple):
    """Terms to add or to drop, and the model after each such move."""

    sign: int  # 1 to add, −1 to drop
    terms: Choice
    blocks: list[Indices]
    rss: Vector
    df: Indices
    base: Span  # the model before

    @property
    def rank(self) -> Indices:
        return self.base.rank + self.sign * self.df


def first_lowest(values: Vector) -> int:
    """Values that differ only by rounding tie, so that units and the order of sums do not decide."""
    lowest = values.min()
    return int(np.argmax(values <= lowest + (_TIE * abs(lowest) if np.isfinite(lowest) else 0)))


class Walk:
    """Moves are scored as `drop1` and `add1` score them: by taking columns out of one model matrix."""

    def __init__(self, sample: Sample, scope: Scope) -> None:
        self.sample, self.pool = sample, sample.pool
        self.model, self.upper = self.pool.choice(scope.start.terms), self.pool.choice(scope.upper.terms)
        self.lower = self.pool.mask(self.pool.choice(scope.lower.terms))
        self.span = sample.span(self.model)
        self.moves: list[Move] = []
        if self.span.rank >= sample.nobs:
            raise LinmodError(
                f"the search would start from {counted(self.span.rank, 'coefficient')} for "
                f"{counted(sample.nobs, 'observation')}, which leaves nothing to judge a term by. "
                'Start from fewer terms, or use step(direction="forward").'
            )

    @property
    def rss(self) -> float:
        return max(self.span.rss, self.sample.least_rss)

    def drops(self) -> Options:
        terms = self.pool.droppable(self.model, self.lower)
        blocks = self.pool.blocks(terms, self.model, self.model)
        rss, df = self.span.without_each(blocks)
        return Options(-1, terms, blocks, np.maximum(rss, self.sample.least_rss), df, self.span)

    def adds(self) -> Options:
        """Leaves out terms that would add nothing, or use up the last degree of freedom."""
        terms = self.pool.addable(self.model, self.upper)
        coded_as = self.pool.extended(self.model, terms)
        inside, base = self.pool.columns(self.model, coded_as), self.span
        if (inside != base.inside).any():
            base = Span(base.space, inside)
        blocks = self.pool.blocks(terms, self.model, coded_as)
        rss, df = base.with_each(blocks)
        useful = np.flatnonzero((df > 0) & (base.rank + df < self.sample.nobs))
        if len(useful) < len(terms):
            terms, blocks = [terms[i] for i in useful], [blocks[i] for i in useful]
        return Options(1, terms, blocks, np.maximum(rss[useful], self.sample.least_rss), df[useful], base)

    def f_tests(self, options: Options) -> tuple[Vector, Indices | float]:
        """Each term's partial F, and its residual degrees of freedom."""
        before = max(options.base.rss, self.sample.least_rss)
        if options.sign > 0:
            df_residual = round(self.sample.nobs) - options.rank
            return criteria.partial_f(before, options.rss, options.df, df_residual), df_residual
        left = self.sample.nobs - options.base.rank
        return criteria.partial_f(options.rss, before, options.df, left), left

    def after(self, sign: int, term: int) -> Choice:
        return self.pool.extended(self.model, [term]) if sign > 0 else [each for each in self.model if each != term]

    def become(self, model: Choice) -> int:
        """Returns the degrees of freedom that came or went."""
        rank, self.model = self.span.rank, model
        self.span.move_to(self.pool.columns(self.model))
        return abs(self.span.rank - rank)

    def record(self, value: float, sign: int = 0, term: int | None = None, df: int | None = None) -> None:
        label = None if term is None else ":".join(self.pool.candidates.terms[term])
        action = {0: "start", 1: "add", -1: "drop"}[sign]
        self.moves.append(Move(action, label, df, round(self.sample.nobs) - self.span.rank, self.span.rss, value))
