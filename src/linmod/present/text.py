"""Text that shows as itself at a prompt and in a notebook."""

from html import escape


class Text(str):
    """A string, one statement to a line."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.splitlines())
        return f'<div class="tex2jax_ignore mathjax_ignore">{lines}</div>'
