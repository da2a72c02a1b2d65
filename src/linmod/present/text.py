"""Text that shows as itself at a prompt and in a notebook."""

from html import escape

from linmod.data.notebook import notebook_html


class Text(str):
    """A string, one statement to a line."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.splitlines())
        return notebook_html(lines)
