"""From a fit and the user's options to the selected fit, which remembers how to repeat its search."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from linmod.errors import LinmodError, choose, counted
from linmod.fit import Fit, Search
from linmod.formula.terms import Terms
from linmod.inference.options import Given, check_count, scope_text
from linmod.selection.chosen import chosen_fit
from linmod.selection.criteria import ADJUSTMENTS, TITLES
from linmod.selection.elimination import Elimination
from linmod.selection.folds import Folding, deal
from linmod.selection.pool import Pool
from linmod.selection.sample import Sample
from linmod.selection.scope import joined
from linmod.selection.stepwise import DIRECTIONS, Stepwise
from linmod.selection.subsets import BestSubset, Progress, best_models, measures
from linmod.selection.training import Trainer
from linmod.selection.walk import Move, Walk

type Stage = Stepwise | Elimination | BestSubset

_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Plan:
    """Every search between the model that the user wrote and the selected one."""

    origin: Terms
    stages: tuple[Stage, ...]
    pool: Pool | None  # kept for a single search

    def pool_for(self, fit: Fit) -> Pool:
        """With every term that the searches could reach on other rows."""
        reach = self.origin
        for stage in self.stages:
            reach = joined(reach, stage.scope(reach).upper)
        return self.pool or Pool(fit, reach)

    def repeat(self, sample: Sample) -> Walk:
        terms = self.origin
        for stage in self.stages:
            walk = stage.run(sample, stage.scope(terms))
            terms = sample.pool.terms_of(walk.model)
        return walk


def step(
    fit: Fit,
    direction: str,
    criterion: str,
    lower: Given | None,
    upper: Given | None,
    enter: float | None,
    stay: float | None,
    adjust: str | None,
    steps: int | None,
) -> Fit:
    criterion = choose("criterion", criterion, list(TITLES))
    for name, value in {"enter": enter, "stay": stay, "adjust": adjust}.items():
        if value is not None and criterion != "p":
            raise LinmodError(f'{name} belongs to a search by p-value. Add criterion="p", or leave it out.')
        if name != "adjust" and value is not None and not (isinstance(value, Real) and 0 < float(value) <= 1):
            raise LinmodError(f"{name} must be a level above 0 and at most 1, such as 0.05, not {value!r}.")
    stage = Stepwise(
        choose("direction", direction, list(DIRECTIONS)),
        criterion,
        None if lower is None else scope_text("lower", lower),
        None if upper is None else scope_text("upper", upper),
        enter or min(_LEVEL, stay or _LEVEL),
        stay or max(_LEVEL, enter or _LEVEL),
        None if adjust is None else choose("adjust", adjust, ADJUSTMENTS),
        None if steps is None else check_count("steps", steps, 0),
    )
    if stage.direction == "backward" and upper is not None:
        raise LinmodError('a backward search adds no terms, so it has no use for upper. Use direction="both".')
    return _select(fit, stage)


def rfe(fit: Fit, keep: int | None, folds: int | str, seed: int, group: str | None) -> Fit:
    folding = Folding.given(fit, folds, seed, group)
    if keep is None:
        return _select(fit, Elimination(None, folding))
    if check_count("keep", keep, 0) > (size := len(fit.design.terms.terms)):
        raise LinmodError(f"keep is {keep}, but the model has only {counted(size, 'term')}.")
    return _select(fit, Elimination(int(keep), None))


def best_subset(
    fit: Fit, progress: Progress, criterion: str = "bic", max_size: int | None = None, keep: Given | None = None
) -> tuple[Fit, dict[str, Any]]:
    """The best subset by a criterion, and the table of the best of each size."""
    stage = BestSubset(choose("criterion", criterion, ("aic", "bic", "adj_r_squared", "cp")), max_size, keep, progress)
    sample = Sample.whole(Pool(fit, fit.design.terms))
    models = best_models(sample, max_size, keep, progress)
    return _selected(fit, stage, stage.choose(sample, stage.scope(fit.design.terms), models)), measures(sample, models)


def _select(fit: Fit, stage: Stage) -> Fit:
    scope = stage.scope(fit.design.terms)
    pool = Pool(fit, scope.upper)
    sample = Sample.whole(pool)
    if stage.folding is not None:
        trainer = Trainer(pool)
        sample = trainer.with_splits(sample, trainer.working.sums(deal(pool.fit, stage.folding)).total(axis=1))
    return _selected(fit, stage, stage.run(sample, scope))


def _selected(fit: Fit, stage: Stage, walk: Walk) -> Fit:
    pool = walk.pool
    chosen = chosen_fit(fit, walk.sample, pool.terms_of(walk.model))
    history, earlier = _history(walk.moves, stage.criterion), fit.search
    if earlier is None:
        return replace(chosen, search=Search(stage.description, history, Plan(fit.design.terms, (stage,), pool)))
    plan = earlier.plan and Plan(earlier.plan.origin, (*earlier.plan.stages, stage), None)
    description = earlier.description
    if not description.endswith(stage.description):
        description += f", then {stage.description}"
    return replace(chosen, search=Search(description, history, plan))


def _history(moves: list[Move], criterion: str) -> dict[str, list[Any]]:
    table = {name: list(column) for name, column in zip(Move._fields, zip(*moves, strict=True), strict=True)}
    values = [value if value == value else None for value in table.pop("value")]
    return {"step": list(range(len(moves))), **table, "criterion": [criterion] * len(moves), "value": values}
