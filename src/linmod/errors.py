"""The error and the warning that users see, and the wording they share."""

import difflib
import warnings
from collections.abc import Iterable, Sequence
from inspect import currentframe


class LinmodError(Exception):
    """Something in the formula, the data or the options is wrong; the message says what to do."""


class LinmodWarning(UserWarning):
    """The call worked, but probably not as its author meant."""


class RowError(LinmodError):
    """An error about certain rows, raised where only their positions are known.

    `linmod.data.ids.naming_rows` rewords it with the rows' ids.
    """

    def __init__(self, problem: str, positions: Sequence[int], remedy: str) -> None:
        super().__init__(problem, positions, remedy)
        self.problem, self.positions, self.remedy = problem, positions, remedy

    def worded(self, names: Sequence[object]) -> str:
        rows = "row" if len(self.positions) == 1 else "rows"
        more = " and others" if len(self.positions) > LISTED else ""
        return f"{self.problem} in {rows} {', '.join(map(str, names[:LISTED]))}{more}. {self.remedy}"

    def __str__(self) -> str:
        return self.worded([position + 1 for position in self.positions[:LISTED]])


LISTED = 5


def warn(message: str) -> None:
    """Warn at the caller's line, however deep in linmod this is."""
    frame, level = currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "linmod":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LinmodWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 8) -> str:
    """'a, b, c and 4 more'."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return ", ".join(words)


def counted(count: float, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def suggestion(word: str, choices: Iterable[str], what: str = "choices") -> str:
    """A sentence with the nearest choices, or with all of them if none is near."""
    choices = list(choices)
    by_folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word.casefold()[:200], by_folded, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(by_folded[name]) for name in near)}?"
    return f"The {what} are: {listing(choices, 12)}." if choices else f"There are no {what}."


def choose(option: str, value: object, choices: Sequence[str]) -> str:
    """The choice that `value` names, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.casefold() == choice.casefold():
            return choice
    raise LinmodError(f"{option} cannot be {value!r}. Use one of: {', '.join(choices)}.")
