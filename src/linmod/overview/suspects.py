"""Signs that a column is not the measurement that it seems to be."""

import re

from linmod.errors import counted
from linmod.overview.tallies import NumberTally, TextTally

_CODE = re.compile(r"-?9*[6-9]|-?([6-9])\1+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|no|key|code|index))$|[a-zA-Z]ID$|[a-z]Id$")
_FEWEST_IDS = 10
_MOST_CODES = 4


def suspects(name: str, kind: str, tally: NumberTally | TextTally) -> list[str]:
    if not tally.count:
        return ["It is empty."]
    if isinstance(tally, TextTally):
        distinct, found = tally.distinct, []
        is_id = distinct >= max(0.95 * tally.count, _FEWEST_IDS)
    else:
        distinct = len(tally.ends) + bool(tally.infinite)
        found = [f"It has {counted(tally.infinite, 'infinite value')}."] if tally.infinite else []
        found += [*_codes(tally, highest=False), *_codes(tally, highest=True)] if kind == "number" else []
        is_dense = tally.moments.high - tally.moments.low < 1.1 * tally.count
        is_distinct = kind == "number" and tally.is_whole and not tally.repeats and tally.count >= _FEWEST_IDS
        is_id = is_distinct and (is_dense or _ID_NAME.search(name) is not None)
    if distinct == 1 and tally.count > 1:
        found.append("It is constant, so it can explain nothing.")
    if is_id:
        found.append("It looks like an ID: nearly every row has its own value. Give it as id, not as a predictor.")
    return found


def _codes(tally: NumberTally, highest: bool) -> list[str]:
    """Whole numbers at one end that are set off from the rest, as -200 or 999 for "missing" are."""
    values = sorted(tally.ends, reverse=highest)
    for count in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        codes, rest = values[:count], values[count:]
        if not all(map(float.is_integer, codes)):
            continue
        rows = sum(tally.ends[code].times for code in codes)
        near = rest[:6]
        gap, step, span = abs(rest[0] - codes[-1]), abs(near[-1] - near[0]) / (len(near) - 1), abs(rest[-1] - rest[0])
        looks_coded = all(_CODE.fullmatch(f"{code:.0f}") for code in codes) and gap > span / 4
        is_alone_negative = not highest and codes[-1] < 0 <= rest[0] and len(rest) > 2
        is_far = count == 1 and gap > span and len(rest) > 5
        is_repeated = rows > count or (looks_coded and abs(codes[-1]) >= 999)
        if is_repeated and gap > 2.5 * step and (looks_coded or is_alone_negative or is_far):
            listed = ", ".join(f"{code:.0f}" for code in sorted(codes))
            return [
                f"{listed} in {counted(rows, 'row')}, far from the next value, {rest[0]:g}. If that stands for "
                f"missing, read the file with na=[{listed}] ({' '.join(f'--na {code:.0f}' for code in sorted(codes))})."
            ]
    return []
