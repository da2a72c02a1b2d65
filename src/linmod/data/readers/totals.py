"""Finds rows that add up other rows: totals without a label, and subtotals within a table.

A quick look at both ends of the table decides whether to look at all of it. Then the sums themselves decide.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from linmod.arrays import Indices, Mask, Matrix, Vector
from linmod.data.readers.evidence import trimmed, without_markers
from linmod.data.readers.layout import TOP_ROWS, Layout, Row, filled
from linmod.data.readers.spelling import NUMBER_KINDS, is_date, is_number, numbers
from linmod.errors import listing, warn

_SURE_LABEL = r"(sub[- ]?totals?|grand total|zwischensumme|gesamtergebnis)"
_WORD = rf"({_SURE_LABEL}|totals?|sum|summe|(ins)?gesamt)"
_LABEL = rf"(?im)^{_WORD}($|[ :])| {_WORD}:?$"
_NUMBER = re.compile(r"-?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?")
_UNDRESSED = {
    decimal: str.maketrans(f"{decimal}(−", ".--", f"{group} '\u00a0\u202f$€£")
    for decimal, group in ((".", ","), (",", "."))
}
_MOST_COLUMNS = 8  # of numbers, and of others
_NEAR_ROWS, _SAMPLED_ROWS, _WINDOW = 12, 2000, 4096
_MANY_USES = 6  # of a label in the first rows, which then show well enough what it means
# How many digits of the sums must agree, for rows that are set apart by a label or an empty name and for others.
# The first take one more where some of their numbers are no sums.
_SURE_IF_MARKED, _SURE = 2, 5
_SURE_IF_LONE = 4
_HINT_IF_MARKED, _HINT = 1, 2  # enough for a warning
_NOTHING = np.empty(0, np.intp), ""


def find_totals(
    first: Sequence[Row],
    last: Sequence[Row],
    layout: Layout,
    decimal: str | None,
    load: Callable[[list[int]], Sequence[pl.Series]],
    name: str,
) -> Indices:
    """The rows to leave out. Those and the doubtful get a warning. `load` gives whole columns, as numbers or cells."""
    first, last = list(filter(any, first[: len(last)])), list(filter(any, last))
    left_out, warning = _NOTHING
    if len(last) < 3 or not first or not layout.measured:
        return left_out
    others = [j for j in range(len(first[0])) if j not in layout.measured]
    places = sorted(j for j in (*others[:_MOST_COLUMNS], *layout.measured[:_MOST_COLUMNS]) if j < len(first[0]))
    if labels := _labels(first):
        labelled = [i for i, row in enumerate(first) if not labels.keys().isdisjoint(row)]
        top = first[: labelled[-1] + (labelled[0] > 0)]  # whole groups, whether totals stand below them or above
        left_out, warning = _judged([pl.Series([row[j] for row in top], dtype=pl.String) for j in places], name)
    has_rare_label = any(labels[each] < _MANY_USES for each in _labels([first[0], *last[-3:]]))
    if len(left_out) or has_rare_label or _may_end_in_sum(last, layout, decimal):
        left_out, warning = _judged(load(places), name)
    if warning:
        warn(warning)
    return left_out


def _labels(rows: Sequence[Row]) -> Counter[str]:
    """The cells that are worded like a total's label."""
    text = "\n".join(map("\n".join, rows)).lower()
    has_word = any(word in text for word in ("total", "sum", "gesamt"))
    return Counter(filter(re.compile(_LABEL).search, itertools.chain(*rows) if has_word else ()))


def _may_end_in_sum(last: Sequence[Row], layout: Layout, decimal: str | None) -> bool:
    *above, end = last
    has_gap = filled(end) < max(map(filled, above[-3:]))
    if has_gap:  # subtotals would have the same
        above = [row for row in above if list(map(bool, row)) != list(map(bool, end))]
    places = [j for j in layout.measured[:_MOST_COLUMNS] if j < len(end) and end[j]]
    rows, mark = [*above, end], decimal or "."
    misses = (j for j in places if not _could_end_in_sum(rows, j, mark, has_gap))
    return bool(places) and next(itertools.islice(misses, len(places) // 2, None), None) is None


def _could_end_in_sum(rows: Sequence[Row], place: int, decimal: str, of_some: bool) -> bool:
    """Whether a column's last value adds up the others, or some, or is so large that it could add up many more."""
    total, *above = _upwards(rows[-_NEAR_ROWS:], place, decimal)
    if not total or (above and min(above) > 0 and 0 < total < (above[0] if of_some else max(above))):
        return False
    total, *above = _upwards(rows, place, decimal)
    sums = itertools.accumulate(above) if of_some else [sum(above)]
    is_sum = any(math.isclose(total, each, rel_tol=0.01) for each in sums)
    return is_sum or abs(total) > 2 * max(map(abs, above), default=0)


def _upwards(rows: Sequence[Row], place: int, decimal: str) -> list[float]:
    """A quick and loose reading of a column's numbers, from the last."""
    text = "\n".join([row[place] for row in reversed(rows) if place < len(row)])
    return list(map(float, _NUMBER.findall(text.translate(_UNDRESSED[decimal])))) or [0]


class _Sum(NamedTuple):
    row: int
    terms: int  # how many rows it adds up
    digits: float  # that agree, in all columns together
    is_unanimous: bool  # every number in the row is a sum


def _judged(columns: Sequence[pl.Series], name: str) -> tuple[Indices, str]:
    """The rows to leave out, and the warning if one is due."""
    cells = [trimmed(raw) if raw.dtype == pl.String else raw for raw in columns]
    cells = [each for each in cells if each.count()]
    parsed = list(map(_as_numbers, cells))
    measured = [values for values in parsed if values is not None]
    if not measured:
        return _NOTHING
    blank = np.column_stack([each.is_null().to_numpy() for each in cells])
    # The first column and the text after it name a row. An empty cell further on is just a missing value.
    nameless = blank[:, : next((j for j, values in enumerate(parsed) if j and values is not None), 1)]
    words = [each for each in cells if each.dtype == pl.String] or [
        pl.Series("text", dtype=pl.String).clear(len(blank))
    ]
    labels = pl.select(pl.coalesce(pl.when(each.str.contains(_LABEL)).then(each) for each in words)).to_series()
    says_so = labels.str.contains(f"(?i)^{_SURE_LABEL}:?$").fill_null(False).to_numpy()
    is_declared = says_so & _have_gaps(nameless, np.flatnonzero(says_so)).all()
    found = _believed(np.column_stack(measured), blank, labels, is_declared)
    if not found:
        return _NOTHING
    rows = np.array([each.row for each in found], np.intp)
    is_labelled, is_unanimous = labels.gather(rows).is_not_null().to_numpy(), all(each.is_unanimous for each in found)
    digits, of_many = sum(each.digits for each in found), sum(each.digits for each in found if each.terms > 2)
    has_gap = _have_gaps(blank, rows)
    if (is_labelled | _have_gaps(nameless, rows)).all():
        is_apart = has_gap.all() or says_so[rows].all() or not _is_category(labels.gather(rows), words)
        # One "Total loss" or "Dim Sum" amid full rows has no pattern to vouch for it.
        is_lone = len(rows) == 1 and 0 < rows[0] < len(blank) - 1 and not (has_gap[0] or says_so[rows[0]])
        is_sure = digits >= (_SURE_IF_LONE if is_lone else _SURE_IF_MARKED + (not is_unanimous)) and is_apart
    else:
        is_sure = of_many >= _SURE and len(measured) > 1 and is_unanimous
    # A payment adds up its invoices, but has a date of its own.
    own = (each[row] or "" for row in rows[~is_labelled][:1].tolist() for each in words)
    is_dated = any(is_date(cell) and not is_number(cell) for cell in own)
    left_out = rows if is_sure and not is_dated else rows[is_declared[rows]]
    if len(left_out):
        return left_out, f"{_named(left_out, labels)} of {name} was left out, as a total of other rows."
    doubt = (
        f"{_named(rows[:1], labels)} of {name} equals the sum of other rows, but could be data, and was kept"
        f"{', with others like it' * (len(rows) > 1)}. If it is a total, delete it or leave it out with subset."
    )
    is_likely = digits >= _HINT_IF_MARKED if (is_labelled | has_gap).all() else of_many >= _HINT
    return left_out, doubt if is_likely else ""


def _have_gaps(blank: Mask, rows: Indices) -> Mask:
    """Whether each of the rows is empty in a column that all others fill."""
    return np.asarray(blank[rows][:, ~np.delete(blank, rows, axis=0).any(axis=0)].any(axis=1))


def _believed(values: Matrix, blank: Mask, labels: pl.Series, is_declared: Mask) -> list[_Sum]:
    """The sums that keep to a pattern, as chance ones do not."""
    is_labelled = labels.is_not_null().to_numpy()
    may_be_sum = is_labelled | blank[:, blank.mean(axis=0) < 0.5].any(axis=1)
    may_be_sum[-1] = True
    found = _sums(values, may_be_sum, is_labelled, is_declared)
    if not found or found[-1].row < len(values) - 1:  # without labels, they must go on to the end
        found = [each for each in found if is_labelled[each.row]]
    if not found and is_labelled[0]:  # totals may stand above their rows
        upward = _sums(values[::-1], is_labelled[::-1], is_labelled[::-1], is_declared[::-1])
        found = [each._replace(row=len(values) - 1 - each.row) for each in reversed(upward)]
    # A label must stand for a sum nearly every time: a "subtotal resection" is none.
    uses, sums = Counter(labels.drop_nulls().to_list()), Counter(labels[each.row] for each in found)
    return [each for each in found if sums[labels[each.row]] >= 0.8 * uses[labels[each.row]]]


def _named(rows: Indices, labels: pl.Series) -> str:
    names = (f"{row + 1:,} ({labels[row][:40]!r})" if labels[row] else f"{row + 1:,}" for row in rows.tolist())
    return f"{'each of rows' if len(rows) > 1 else 'row'} {listing(names, 5)}"


def _as_numbers(cells: pl.Series) -> Vector | None:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).to_numpy()
    text = without_markers(cells)
    some = text.drop_nulls()[:TOP_ROWS]
    counts = {decimal: numbers(some, decimal).count() for decimal in NUMBER_KINDS}
    decimal = max(counts, key=counts.__getitem__)
    return numbers(text, decimal).to_numpy() if 2 * counts[decimal] > len(some) else None


def _is_category(labels: pl.Series, cells: Sequence[pl.Series]) -> bool:
    """Whether the label comes round like its neighbours, as in Men, Women, Total for each year."""
    if len(labels) < 2 or labels.has_nulls() or labels.n_unique() > 1:
        return False
    column = next(each for each in cells if (each == labels[0]).any())
    return bool(column.is_duplicated().all())


def _sums(values: Matrix, may_be_sum: Mask, is_labelled: Mask, is_declared: Mask) -> list[_Sum]:
    """The rows that add up the data since the last of them, since the last run of them, or from the top."""
    is_known = np.isfinite(values)
    values = np.where(is_known, values, 0)
    grain, rounding = np.array([_precision(column) for column in values[:: len(values) // _SAMPLED_ROWS + 1].T]).T
    noise = 1e-12 * np.abs(values).sum(axis=0) + np.finfo(float).tiny
    counted = np.stack([values, values != 0], axis=1)  # a sum, and how many terms it has
    before = counted.cumsum(axis=0) - counted
    starts = np.zeros((3, *counted.shape[1:]))  # `before` at the three places, plus the totals found since
    found, candidates = list[_Sum](), np.flatnonzero(may_be_sum)
    window, known = 1, np.maximum(is_known.sum(axis=1, keepdims=True), 1)
    while len(rows := candidates[:window]):
        sums, terms = (before[rows, None] - starts).transpose(2, 0, 1, 3)  # by candidate, start and column
        own, slack = values[rows, None], rounding * np.sqrt(terms) + noise
        agrees = is_known[rows, None] & (np.abs(sums - own) <= slack)
        share = agrees.sum(axis=2) / known[rows]
        is_sum = (agrees & (terms > 0) & (own != 0)).any(axis=2) & ((share >= 0.5) | is_labelled[rows, None])
        if not len(hits := np.flatnonzero(is_sum.any(axis=1) | is_declared[rows])):
            candidates, window = candidates[window:], min(4 * window, _WINDOW)
            continue
        # The more terms, the less a sum could be chance. That of one is only a tie, which data is full of.
        digits = np.log10(np.maximum(np.abs(own) / np.maximum(grain / 2, slack) * np.sqrt(terms / 2), 1))
        is_doubling = (np.abs(own - 2 * values[rows - 1, None]) <= slack) & (terms > 2)  # 1, 1, 2, 4, 8 are all sums
        digits *= agrees & (terms > 1) & (is_labelled[rows, None, None] | ~is_doubling)
        best = hits[0], np.where(is_sum, digits.sum(axis=2), -1)[hits[0]].argmax()
        row, candidates, window = int(rows[hits[0]]), candidates[hits[0] + 1 :], 1
        follows_a_sum = bool(found) and found[-1].row == row - 1
        starts += counted[row]
        starts[: 2 if follows_a_sum else 1] = before[row] + counted[row]
        found.append(_Sum(row, int(terms[best].max()), digits[best].sum() * is_sum[best], share[best] == 1))
    return found


def _precision(values: Vector) -> tuple[float, float]:
    """The step between a column's values, and how far each may have been rounded."""
    for decimals in range(7):
        scaled = np.minimum(np.abs(values), 1e11) * 10**decimals
        if np.allclose(scaled, whole := scaled.round(), rtol=0, atol=1e-4):
            return np.gcd.reduce(whole.astype(np.int64)) / 10**decimals, 10.0**-decimals * (decimals > 0)
    return 0, 1e-7
