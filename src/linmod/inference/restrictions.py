"""Reads linear restrictions, such as `2 * x - z = 1`, that are written with coefficients' names.

A name such as `factor(cyl)6` or `ageUnder 18` is no R expression, so names are matched as they stand, longest first.
"""

import re
from collections.abc import Sequence

import numpy as np

from linmod.arrays import Vector
from linmod.errors import suggestion
from linmod.formula.tree import FormulaError, error_at

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WORD = re.compile(r"[^\s=*+/-]+")
_INSIDE_NAME = re.compile(r"[\w.:]{2}")
_DEEPEST = 50


class RestrictionReader:
    """A linear form is a vector of one weight per coefficient, and then a constant."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        spellings = (lambda name: name.replace(" ", ""), lambda name: name.replace("`", ""), str)
        self.places = {spell(name): j for spell in spellings for j, name in enumerate(names)}
        self.lengths = sorted(set(map(len, self.places)), reverse=True)
        self.text, self.at = "", 0

    def read(self, text: str) -> list[Vector]:
        """Forms that the text says are zero: `a = b = c` gives two, and `a` alone means `a = 0`."""
        self.text, self.at = text, 0
        with np.errstate(all="ignore"):
            sides = [self._sum(0)]
            while self._take("==", "="):
                sides.append(self._sum(0))
            forms = [sides[0] - side for side in sides[1:]] or sides
        if text[self.at :].strip():
            raise self._error("this cannot follow here. Write a restriction such as a + 2 * b = 1.")
        self.at = 0
        if not all(np.isfinite(form).all() and form[:-1].any() for form in forms):
            raise self._error("a restriction needs a coefficient, and finite numbers.", len(text))
        return forms

    def _sum(self, depth: int) -> Vector:
        if depth > _DEEPEST:
            raise self._error(f"parentheses nest deeper than {_DEEPEST}. Simplify the restriction.")
        total = self._product(depth)
        while sign := self._take("+", "-"):
            total = total + self._product(depth) * (1 if sign == "+" else -1)
        return total

    def _product(self, depth: int) -> Vector:
        start, result = self.at, self._factor(depth)
        while (operator := self._take("*", "/")) or (not result[:-1].any() and self._name()):
            other = self._factor(depth)
            if other[:-1].any() and (operator == "/" or result[:-1].any()):
                length, self.at = self.at - start, start
                raise self._error("this is not linear. Multiply coefficients only by numbers.", length)
            if operator == "/":
                result = result / other[-1]
            else:
                result = other * result[-1] if other[:-1].any() else result * other[-1]
        return result

    def _factor(self, depth: int) -> Vector:
        sign, form = 1.0, np.zeros(len(self.names) + 1)
        while not self._name() and (mark := self._take("+", "-")):
            sign *= 1 if mark == "+" else -1
        if name := self._name():
            form[self.places[name]], self.at = 1, self.at + len(name)
        elif number := _NUMBER.match(self.text, self.at):
            form[-1], self.at = float(number[0]), number.end()
        elif self._take("("):
            form = self._sum(depth + 1)
            if not self._take(")"):
                raise self._error("a ')' is missing here.")
        elif word := _WORD.match(self.text, self.at):
            hint = suggestion(word[0], self.names, "coefficients")
            raise self._error(f"the model has no coefficient {word[0]!r}. {hint}", len(word[0]))
        else:
            raise self._error("a coefficient or a number is missing here.")
        return sign * form

    def _skip_spaces(self) -> None:
        while self.text[self.at : self.at + 1].isspace():
            self.at += 1

    def _name(self) -> str | None:
        """The name that starts here, without moving past it."""
        self._skip_spaces()
        for length in self.lengths:
            name = self.text[self.at : self.at + length]
            if name in self.places and not _INSIDE_NAME.match(self.text, self.at + len(name) - 1):
                return name
        return None

    def _take(self, *marks: str) -> str | None:
        self._skip_spaces()
        mark = next((mark for mark in marks if self.text.startswith(mark, self.at)), None)
        self.at += len(mark or "")
        return mark

    def _error(self, message: str, length: int = 1) -> FormulaError:
        return error_at((self.text, self.at, self.at + length), message)
