"""The model's selection methods."""

from collections.abc import Sequence
from typing import Literal, Self

from linmod.data.output import Table
from linmod.errors import LinmodError
from linmod.model.core import CoreMethods
from linmod.present.selection import CrossValidation, SubsetsProgress
lazy from linmod.selection import search, subsets, validation


class SelectionMethods(CoreMethods):
    __slots__ = ()

    def step(
        self,
        direction: str = "both",
        criterion: str = "aic",
        lower: str | Sequence[str] | None = None,
        upper: str | Sequence[str] | None = None,
        enter: float | None = None,
        stay: float | None = None,
        adjust: str | None = None,
        steps: int | None = None,
    ) -> Self:
        """Add and drop whole terms, one at a time, while that helps. The result's `history` shows each move.

        Args:
            direction: "both", "backward" or "forward". Forward without `upper` starts from `lower` and takes
                this model's terms as candidates.
            criterion: "aic", "bic", "adj_r_squared", "cp", "press" or "p".
            lower: Terms that are always in, as a formula such as `"~ x"`.
            upper: Terms that may be added; `.` stands for this model's, as in `"~ .^2"`.
            enter: By p-value, the level that a term must meet to be added. The default is 0.05.
            stay: By p-value, the level that a term must meet to stay. The default is 0.05.
            adjust: "holm", "bonferroni" or "fdr", to allow for the number of candidates.
            steps: The most moves to make.
        """
        return type(self)(search.step(self._fit, direction, criterion, lower, upper, enter, stay, adjust, steps))

    def rfe(
        self, keep: int | None = None, *, folds: int | Literal["loo"] = 10, seed: int = 0, group: str | None = None
    ) -> Self:
        """Drop the term with the smallest partial F until `keep` are left, or to the size that cross-validates best."""
        return type(self)(search.rfe(self._fit, keep, folds, seed, group))

    @property
    def history(self) -> Table:
        """The search that chose the terms: step, action, term, df, df_residual, rss, criterion, value."""
        if self._fit.search is None:
            raise LinmodError("this model was not selected, so it has no history. Call step() or rfe() first.")
        return self._fit.output.table(self._fit.search.history)

    def best_subsets(self, max_size: int | None = None, keep: str | Sequence[str] | None = None) -> Table:
        """The model of each size with the least rss: size, terms, rss, adj_r_squared, cp, aic, bic.

        `keep` names terms that every model must have. A long search reports its progress, and Ctrl-C stops it.
        """
        return self._fit.output.table(subsets.best_subsets(self._fit, max_size, keep, SubsetsProgress()))

    def cross_validate(
        self, folds: int | Literal["loo"] = 10, seed: int = 0, group: str | None = None
    ) -> CrossValidation:
        """Errors on held-out rows. For a selected model, the whole search is repeated without each fold.

        Args:
            folds: How many, or "loo" to leave out one row, or one group, at a time.
            seed: The same seed gives the same folds.
            group: A column or R expression; rows that share its value are held out together. The default is
                the model's `cluster`.
        """
        result = validation.cross_validate(self._fit, folds, seed, group)
        return CrossValidation(result, self._fit.output, self._fit.search)
