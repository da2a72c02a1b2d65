"""A table as a Word document or an Excel workbook."""

import re
from functools import cache
from pathlib import Path
from typing import Any

lazy import docx
lazy import xlsxwriter
lazy from docx.enum.text import WD_ALIGN_PARAGRAPH
lazy from docx.oxml import OxmlElement, parse_xml
lazy from docx.oxml.ns import nsdecls
lazy from docx.shared import Inches, Pt

from linmod.data.writing import CELL_CHARACTERS
from linmod.errors import LinmodError
from linmod.present.tables.cells import Cell, Grid

_POINTS, _DIGIT_POINTS, _PAGE_POINTS = 10, 5, 468  # the font's size, a digit's width, and the page inside its margins
_WORD_COLUMNS = 63


def write_word(grid: Grid, path: Path) -> None:
    if grid.width >= _WORD_COLUMNS:
        raise LinmodError(f"a Word table holds at most {_WORD_COLUMNS - 1} models. Write an .xlsx file.")
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal, page = document.styles["Normal"], document.sections[0]
    normal.font.name, normal.font.size = "Times New Roman", Pt(_POINTS)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(1), 1
    page.left_margin = page.right_margin = Inches(1)
    if grid.title:
        document.add_paragraph().add_run(grid.title).bold = True

    extents = grid.extents()
    widths = [_DIGIT_POINTS * (count + 4) for count in _widths(grid, 24)]
    widths[0] = min(widths[0], max(_PAGE_POINTS - sum(widths[1:]), 100))
    page.page_width = Pt(max(sum(widths), _PAGE_POINTS) + 144)
    table = document.add_table(0, grid.width + 1)
    table.autofit = False
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    for block in grid.blocks:
        for line in block:
            row = table.add_row()
            if block is grid.head:  # repeated on every page
                row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
            label, *boxes = row.cells
            label.paragraphs[0].add_run(line.label)
            label.paragraphs[0].paragraph_format.left_indent = Pt(_POINTS * line.indented)
            for box, cell, (left, right), width in zip(boxes, line.cells, extents, widths[1:], strict=True):
                paragraph = box.paragraphs[0]
                if cell.value is None:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
                    paragraph.add_run(cell.text)
                    continue
                # Digits are of one width, so an indent lines up the decimal points in every word processor.
                whole = cell.halves()[0]
                reach = sum(1 if sign.isdigit() else 0.5 if sign == "," else 2 / 3 for sign in whole)
                paragraph.paragraph_format.left_indent = Pt(
                    width / 2 + _DIGIT_POINTS * ((left - right) / 2 - reach - 1)
                )
                paragraph.add_run(cell.text)
                paragraph.add_run(cell.stars).font.superscript = True
            sides = ["top"] * (line is block[0]) + ["bottom"] * (line is block[-1])
            for box in (label, *boxes) if sides else ():
                _rule(box, sides)
    for note in grid.notes:
        document.add_paragraph().add_run(note).font.size = Pt(_POINTS - 1)
    document.save(str(path))


def _rule(box: Any, sides: list[str]) -> None:
    edges = "".join(f'<w:{side} w:val="single" w:sz="6" w:color="000000"/>' for side in sides)
    box._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{edges}</w:tcBorders>"))


def _widths(grid: Grid, most: int) -> list[int]:
    """In characters: the labels, then each model. Words longer than `most` wrap."""
    least = [max((len(line.cells[j].text) for line in grid.coefficients), default=0) for j in range(grid.width)]
    wrapped = [min(max(len(line.cells[j].text) for line in grid.lines), most) for j in range(grid.width)]
    labels = min(max(len(line.label) + 2 * line.indented for line in grid.lines), 60)
    return [labels, *map(max, map(sum, grid.extents()), least, wrapped, strict=True)]


def write_excel(grid: Grid, path: Path) -> None:
    """Numbers keep all their digits; the rounding, stars and parentheses are only their format."""
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Models")
        sheet.hide_gridlines(2)
        sheet.fit_to_pages(1, 0)

        @cache
        def look(**properties: Any) -> Any:
            return book.add_format(properties)

        def write_text(row: int, column: int, text: str, **properties: Any) -> None:
            if len(text) > CELL_CHARACTERS:
                raise LinmodError(
                    f"a worksheet's cell holds at most {CELL_CHARACTERS:,} characters. Shorten {text[:20]}..."
                )
            if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
                sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], look(**properties))
            elif text:
                sheet.write_string(row, column, text, look(**properties))
            else:
                sheet.write_blank(row, column, None, look(**properties))

        for column, width in enumerate(_widths(grid, 40)):
            sheet.set_column(column, column, width + 3)
        row = int(bool(grid.title))
        write_text(0, 0, grid.title, bold=True)
        sheet.freeze_panes(row + len(grid.head), 1)
        for block in grid.blocks:
            for line in block:
                rules = {"top": int(line is block[0]), "bottom": int(line is block[-1])}
                write_text(row, 0, line.label, indent=int(line.indented), **rules)
                for column, cell in enumerate(line.cells, start=1):
                    if cell.value is None:
                        write_text(row, column, cell.text, align="center", **rules)
                    else:
                        sheet.write_number(
                            row, column, cell.value, look(num_format=_pattern(cell), align="center", **rules)
                        )
                row += 1
        for below, note in enumerate(grid.notes):
            write_text(row + below, 0, note, font_size=9)


def _pattern(cell: Cell) -> str:
    """The number format that shows the value as the cell's text."""
    whole, rest = cell.halves()
    digits = ("#,##0" if "," in whole else "0") + re.sub(r"\d", "0", rest.rstrip(")")).upper().replace("-", "+")
    if cell.text.startswith("("):
        return f"\\({digits}\\);\\(-{digits}\\)"
    return f'{digits}"{cell.stars}"' if cell.stars else digits
