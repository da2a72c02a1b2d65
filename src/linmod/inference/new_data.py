"""A file of new rows is read to match the rows that a model was fitted on."""

from linmod.data.kinds import kind_of
from linmod.data.source import Source
from linmod.fit import Fit


def column_kinds(fit: Fit) -> dict[str, str]:
    def from_head() -> dict[str, str]:
        head = fit.source.head(fit.columns)
        return {name: kind_of(head[name]) for name in fit.columns}

    return fit.remember("kinds", from_head)


def read_like(fit: Fit, new: Source) -> Source:
    """A text factor stays text although its new values are all 01 or F, and survey codes stay codes."""
    expecting = getattr(new, "expecting", None)  # only files have types to guess
    return new if expecting is None else expecting(column_kinds(fit))
