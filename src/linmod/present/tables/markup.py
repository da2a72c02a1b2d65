"""A table as plain text, Markdown, HTML or LaTeX."""

import re
from html import escape

from linmod.present.numbers import aligned
from linmod.present.tables.cells import Cell, Grid, Line

_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]|$~^#@!]")
_LATEX_SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "-": "-{}",  # or two would join into a dash
        "[": "{[}",  # or the line break before it would take it as an option
        "*": "{*}",
        "²": "$^2$",
        "×": r"$\times$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
    }
)
_LINES_ON_A_PAGE, _LONGEST_LABEL, _LONGEST_HEADING = 40, 30, 20


def text(grid: Grid) -> str:
    extents = grid.extents()

    def padded(cell: Cell, extent: tuple[int, int]) -> str:
        if cell.value is None:
            return cell.text
        left, right = cell.halves()
        return left.rjust(extent[0]) + (right + cell.stars).ljust(extent[1])

    labels = ["  " * line.indented + line.label for line in grid.lines]
    columns = [[padded(line.cells[j], extents[j]) for line in grid.lines] for j in range(grid.width)]
    widths = [max(map(len, column)) for column in columns]
    centred = [[cell.center(width) for cell in column] for column, width in zip(columns, widths, strict=True)]
    rows = iter(aligned(list(zip(labels, *centred, strict=True)), gap="   "))
    rule = "-" * (max(map(len, labels)) + sum(widths) + 3 * grid.width)
    body = [row for block in grid.blocks for row in (rule, *(next(rows) for _ in block))]
    return "\n".join([*filter(None, [grid.title]), *body, rule, *grid.notes])


def markdown(grid: Grid) -> str:
    def inert(text: str) -> str:
        return escape(_MARKDOWN_SIGNS.sub(r"\\\g<0>", text), quote=False)

    headings = zip(*(line.cells for line in grid.head), strict=True)
    head = ["", *(inert(" ".join(cell.text for cell in cells)) for cells in headings)]
    body = [
        ["&emsp;" * line.indented + inert(line.label), *(inert(cell.text + cell.stars) for cell in line.cells)]
        for line in grid.coefficients + grid.measures
    ]
    rows = [head, [":--", *[":-:"] * grid.width], *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows[1] = [":" + "-" * (widths[0] - 1), *(":" + "-" * (width - 2) + ":" for width in widths[1:])]
    table = "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in rows)
    return "\n\n".join(
        filter(None, [grid.title and f"**{inert(grid.title.strip())}**", table, inert(_paragraph(grid))])
    )


def _paragraph(grid: Grid) -> str:
    return " ".join(note.removesuffix(".") + "." for note in grid.notes)


def html(grid: Grid) -> str:
    """Styled inline, so that it survives a notebook, an email or a paste."""
    extents = grid.extents()

    def content(cell: Cell, extent: tuple[int, int]) -> str:
        if cell.value is None:
            return escape(cell.text)
        left, right = cell.halves()
        return (
            f'<span style="display:inline-block;width:{extent[0]}ch;text-align:right">{left}</span>'
            f'<span style="display:inline-block;width:{extent[1]}ch;text-align:left">{right}{cell.stars}</span>'
        )

    def row(line: Line, tag: str) -> str:
        padding = f"padding:{0 if line.continues else 0.3}em .7em 0"
        label = f"{padding} {1.2 * line.indented:g}em;text-align:left;font-weight:normal"
        cells = (
            f'<{tag} style="{padding};text-align:center{";white-space:nowrap" * (cell.value is not None)}">'
            f"{content(cell, extent)}</{tag}>"
            for cell, extent in zip(line.cells, extents, strict=True)
        )
        return f'<tr style="background:none"><th style="{label}">{escape(line.label)}</th>{"".join(cells)}</tr>'

    parts = [f'<caption style="caption-side:top;font-weight:bold">{escape(grid.title)}</caption>'] * bool(grid.title)
    for block in grid.blocks:
        group, tag = ("thead", "th") if block is grid.head else ("tbody", "td")
        parts += [f'<{group} style="border-block:1px solid">', *(row(line, tag) for line in block), f"</{group}>"]
    notes = "<br>".join(map(escape, grid.notes))
    parts.append(
        f'<tfoot><tr><td colspan="{grid.width + 1}" style="text-align:left;font-size:85%">{notes}</td></tr></tfoot>'
    )
    opening = '<table style="border-collapse:collapse;font-variant:tabular-nums">'
    return "\n".join([opening, *parts, "</table>"])


def html_page(grid: Grid) -> str:
    title = escape(grid.title or "Regression table")
    return f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{title}</title>\n{html(grid)}\n</html>'


def latex(grid: Grid) -> str:
    """Numbers line up on the decimal point. A table too wide for the text shrinks; a long one is a longtable."""

    def inert(text: str) -> str:
        return text.translate(_LATEX_SIGNS)

    def entry(cell: Cell, is_estimate: bool) -> str:
        if cell.value is not None:
            number = re.sub(r"e([+-]\d+)", r"\\mathrm{e}{\1}", cell.text.replace(",", "{,}"))
            return number + (f"^{{{cell.stars}}}" if cell.stars else "")
        words = cell.text.replace("-", "$-$") if is_estimate and cell.text.startswith("[") else inert(cell.text)
        if len(cell.text) > _LONGEST_HEADING and not is_estimate:
            words = rf"\parbox[t]{{9em}}{{\centering {_breakable(words)}\strut}}"
        return rf"\multicolumn{{1}}{{c}}{{{words}}}" if words else ""

    wraps = any(len(line.label) > _LONGEST_LABEL for line in grid.lines)

    def rows(block: list[Line]) -> list[str]:
        lines = []
        for line, following in zip(block, [*block[1:], None], strict=True):
            label = r"\quad " * line.indented + inert(line.label)
            label = rf"\raggedright {_breakable(label)}" if wraps and label else label
            cells = (entry(cell, block is grid.coefficients) for cell in line.cells)
            lines.append(" & ".join([label, *cells]) + (r" \\*" if following and following.continues else r" \\"))
        return lines

    columns = (r"p{0.38\linewidth}" if wraps else "l") + "".join(
        f" D{{.}}{{.}}{{{left}.{max(right - 1, 1)}}}" for left, right in grid.extents()
    )
    head = [r"\toprule", *rows(grid.head), r"\midrule"]
    body = [row for block in grid.blocks[1:] for row in (r"\midrule", *rows(block))][1:]
    caption = [rf"\caption{{{inert(grid.title)}}}"] * bool(grid.title)
    notes = rf"\parbox{{0.8\linewidth}}{{\centering\footnotesize {inert(_paragraph(grid))}}}"
    if len(body) > _LINES_ON_A_PAGE:
        first = [*(line + r" \\" for line in caption), *head, r"\endfirsthead", *head, r"\endhead"]
        table = [rf"\begin{{longtable}}{{{columns}}}", *first, *body, r"\bottomrule", r"\end{longtable}"]
        if grid.width > 2:  # a longtable cannot be scaled
            table = [r"{\footnotesize\setlength{\tabcolsep}{3pt}", *table, "}"]
        return "\n".join([r"% Needs \usepackage{booktabs,dcolumn,longtable}", *table, rf"\centerline{{{notes}}}"])
    table = [rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\bottomrule", r"\end{tabular}"]
    table = [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", *table[:-1], table[-1] + "}"]
    floating = [r"\begin{table}[htbp]", r"\centering", *caption, *table, r"\par\smallskip", notes, r"\end{table}"]
    return "\n".join([r"% Needs \usepackage{booktabs,dcolumn,graphicx}", *floating])


def _breakable(latex: str) -> str:
    return latex.replace(r"\_", r"\_\allowbreak{}")
