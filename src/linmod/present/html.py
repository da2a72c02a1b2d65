"""Results as HTML for a notebook."""

from collections.abc import Sequence
from html import escape


def paragraph(lines: Sequence[str]) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>" if lines else ""


def table(title: str, rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> str:
    """The first row is the heading. Columns are right-aligned, except those in `left`."""

    def line(tag: str, texts: Sequence[str]) -> str:
        sides = ("left" if j in left else "right" for j in range(len(texts)))
        cells = zip(sides, map(escape, texts), strict=True)
        return "<tr>" + "".join(f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in cells) + "</tr>"

    caption = f'<caption style="caption-side:top;text-align:left">{escape(title)}</caption>'
    body = "".join(line("td", row) for row in rows[1:])
    return f"<table>{caption}<thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"
