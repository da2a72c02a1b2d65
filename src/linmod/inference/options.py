"""Arguments that several calls read alike."""

from collections.abc import Sequence
from numbers import Integral

from linmod.errors import LinmodError

type Given = str | Sequence[str]  # a formula, its right side alone, or a list of terms
type Names = str | Sequence[str] | None


def check_count(option: str, value: object, least: int, most: int | None = None) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= (count := int(value)) <= (count if most is None else most):  # type: ignore[call-overload]
        span = f", {least} or more" if most is None else f" from {least} to {most:,}"
        raise LinmodError(f"{option} must be a whole number{span}, not {value!r}.")
    return int(count)


def scope_text(option: str, given: Given) -> str:
    """Some terms as a formula."""
    if isinstance(given, list | tuple) and all(isinstance(term, str) for term in given):
        given = " + ".join(given) or "1"
    if not isinstance(given, str):
        raise LinmodError(f'{option} must be a formula such as "~ x + z", or a list of terms, not {given!r}.')
    return given if "~" in given else f"~ {given}"
