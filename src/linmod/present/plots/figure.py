"""A figure that needs no display and leaves pyplot alone, and its bytes."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from linmod.data.writing import PathLike, atomic_output, output_path
from linmod.errors import LinmodError, choose

FORMATS = ("png", "svg", "pdf")
DPI = 150

_UNDATED: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": None}},
    "svg": {"metadata": dict.fromkeys(["Creator", "Date", "Format", "Type"])},
    "pdf": {"metadata": dict.fromkeys(["Creator", "Producer", "CreationDate"])},
}


class Plot(Figure):
    """A Matplotlib figure that shows itself in a notebook, and from a script with `show()`."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return render(self, "png", 200), {"width": round(100 * self.get_figwidth())}

    def show(self, warn: bool = True) -> None:
        """Open a window, and wait until it is closed unless pyplot is interactive."""
        pyplot.figure(self)
        pyplot.show()


class _Canvas(FigureCanvasAgg):
    def print_png(self, filename_or_obj: Any, *, metadata: Any = None, pil_kwargs: Any = None, **_: Any) -> None:
        """Pillow's usual compression takes nearly twice as long, for a file that is 6% smaller."""
        quick = {"compress_level": 3} | (pil_kwargs or {})
        super().print_png(filename_or_obj, metadata=metadata, pil_kwargs=quick)  # type: ignore[no-untyped-call]


def new_figure(width: float, height: float) -> Plot:
    """Of this size in points."""
    figure = Plot(figsize=(width / 72, height / 72), dpi=100, facecolor="white")
    figure.set_layout_engine("none")
    _Canvas(figure)
    return figure


def render(figure: Figure, format: str = "png", dpi: float = DPI) -> bytes:
    """The figure as PNG, SVG or PDF. The same figure gives the same bytes, and text in SVG stays text."""
    format, written = choose("format", format, FORMATS), io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "linmod", "savefig.bbox": None}):
        figure.savefig(written, format=format, dpi=dpi, facecolor="white", **_UNDATED[format])
    return written.getvalue()


def image_path(path: PathLike, inputs: Iterable[PathLike]) -> Path:
    """Check the path for `save`, before the work of drawing."""
    target = output_path(path, inputs)
    if target.suffix.lower()[1:] not in FORMATS:
        raise LinmodError(f"cannot tell which format to write {target} in. End the name with .png, .svg or .pdf.")
    return target


def save(figure: Figure, target: Path, dpi: float) -> None:
    with atomic_output(target) as scratch:
        scratch.write_bytes(render(figure, target.suffix[1:], dpi))
