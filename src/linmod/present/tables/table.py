"""The table that users hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from linmod.data.notebook import notebook_html
from linmod.data.writing import PathLike, atomic_output, output_path, write_text
from linmod.errors import LinmodError, choose, counted
from linmod.fit import Fit
from linmod.present.tables import markup, office
from linmod.present.tables.cells import Grid
from linmod.present.tables.layout import lay_out
from linmod.present.tables.style import MEASURES, USUAL_MEASURES, Style, texts

_TEXTS: dict[str, Callable[[Grid], str]] = {
    ".txt": markup.text,
    ".md": markup.markdown,
    ".html": markup.html_page,
    ".tex": markup.latex,
}
_DOCUMENTS = {".docx": office.write_word, ".xlsx": office.write_excel}


@dataclass(frozen=True, repr=False)
class ModelTable:
    """Models side by side. It prints as text and renders in notebooks."""

    _grid: Grid
    _inputs: tuple[Path, ...]

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return notebook_html(self.to_html())

    def to_text(self) -> str:
        """Plain text, lined up for a fixed-width font."""
        return markup.text(self._grid)

    def to_markdown(self) -> str:
        """A pipe table."""
        return markup.markdown(self._grid)

    def to_html(self) -> str:
        """A `<table>` element with its styles inline."""
        return markup.html(self._grid)

    def to_latex(self) -> str:
        """A booktabs table for `\\input`. Its first line names the packages that it needs."""
        return markup.latex(self._grid)

    def save(self, path: PathLike) -> None:
        """Write the format that the suffix names: .txt, .md, .html, .tex, .docx or .xlsx."""
        target = table_path(path, self._inputs)
        suffix = target.suffix.lower()
        if suffix in _TEXTS:
            write_text(_TEXTS[suffix](self._grid) + "\n", target)
        else:
            with atomic_output(target) as scratch:
                _DOCUMENTS[suffix](self._grid, scratch)


def table_path(path: PathLike, inputs: Iterable[Path]) -> Path:
    target, suffixes = output_path(path, inputs), [*_TEXTS, *_DOCUMENTS]
    if target.suffix.lower() not in suffixes:
        raise LinmodError(f"cannot tell which format to write {target} in. End the name with {', '.join(suffixes)}.")
    return target


def side_by_side(
    fits: Sequence[Fit], style: Style, names: object, labels: object, omit: object, measures: object, title: object
) -> ModelTable:
    headings = [f"({j})" for j in range(1, len(fits) + 1)] if names is None else texts("names", names)
    if len(headings) != len(fits):
        raise LinmodError(f"got {counted(len(headings), 'name')} for {counted(len(fits), 'model')}. Give one each.")
    if not isinstance(labels, Mapping):
        raise LinmodError('labels must be a dict, such as {"wt": "Weight"}.')
    renamed = dict(zip(texts("labels", list(labels)), texts("labels", list(labels.values())), strict=True))
    wanted = USUAL_MEASURES if measures is None else texts("measures", measures)
    chosen = [choose("measures", name, list(MEASURES)) for name in wanted]
    grid = lay_out(fits, style, headings, renamed, texts("omit", omit), chosen, " ".join(texts("title", title)))
    return ModelTable(grid, tuple(path for fit in fits if fit.data is not None for path in fit.data.paths))
