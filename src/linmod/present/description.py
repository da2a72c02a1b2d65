"""The text of `linmod describe`."""

import re
import textwrap
from collections.abc import Sequence

from linmod.errors import counted
from linmod.overview.describe import QUARTILES, Description
from linmod.present.numbers import aligned

_WIDTH = 110


def description_text(described: Sequence[Description]) -> str:
    rows = max(
        (each.count + each.missing for each in described if each.count is not None and each.missing is not None),
        default=0,
    )
    lines = [f"{counted(rows, 'row')}, {counted(len(described), 'column')}", "", *_table(described)]
    sections = {
        "Labels": [[each.label or ""] for each in described],
        "Dates (earliest, quartiles, latest)": [[_dates(each)] for each in described],
        "Frequencies": [[each.frequencies_text] for each in described],
        "Lowest and highest values": [[] if each.frequencies else _ends(each) for each in described],
        "Suspects": [each.suspects for each in described],
    }
    for title, texts in sections.items():
        entries = [(_printable(each.column), own) for each, own in zip(described, texts, strict=True) if any(own)]
        lines += ["", title, *_entries(entries)] if entries else []
    return "\n".join(lines)


def _table(described: Sequence[Description]) -> list[str]:
    def row(each: Description) -> list[str]:
        sizes = [each.mean, each.sd, *each.quartiles] if each.type in ("number", "duration") else []
        shown = ["" if size is None or size != size else each.shown(size, 4) for size in (sizes + [None] * 7)[:7]]
        return [_printable(each.column), each.type, "" if each.missing is None else f"{each.missing:,}", *shown]

    return aligned([["column", "type", "missing", "mean", "sd", *QUARTILES], *map(row, described)], (0, 1), "  ")


def _dates(each: Description) -> str:
    return ", ".join(map(each.shown, each.quartiles)) if each.type in ("date", "datetime") else ""


def _ends(each: Description) -> list[str]:
    return [f"low:  {', '.join(each.lowest)}", f"high: {', '.join(each.highest)}"] if each.lowest else []


def _entries(entries: list[tuple[str, list[str]]]) -> list[str]:
    indent = min(max(len(name) for name, _ in entries), 30)
    lines = []
    for name, texts in entries:
        wrapped = (textwrap.wrap(_printable(text), _WIDTH - indent - 4, break_on_hyphens=False) for text in texts)
        for i, line in enumerate(line for text in wrapped for line in text):
            lines.append(f"  {'' if i else name:<{indent}}  {line}")
    return lines


def _printable(text: str) -> str:
    """A file's control characters must not reach the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
