"""Text that shows as itself at a prompt and in a notebook."""

from linmod.data.notebook import notebook_html
from linmod.present.html import paragraph


class Text(str):
    """A string, one statement to a line."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return notebook_html("".join(paragraph([line]) for line in self.splitlines()))
