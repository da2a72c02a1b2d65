"""How results are handed to a notebook."""


def notebook_html(content: str) -> str:
    """Escaped HTML, in an element whose classes keep MathJax from reading a "$" in a name as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'
