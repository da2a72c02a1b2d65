"""Text to tree, by precedence climbing. Nothing here or after it reaches `eval`."""

import re
from typing import NamedTuple

from linmod.errors import LinmodError
from linmod.formula.tree import (
    NAME_PATTERN,
    WORDS,
    Call,
    Chain,
    Literal,
    Name,
    Node,
    Span,
    Unary,
    Word,
    children,
    error_at,
)

MAX_LENGTH = 1_000_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    rf"""(?:\s|\#[^\n]*)*+(?:
        (?P<name>(?:(?:stats|splines|base)::)?{NAME_PATTERN})
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
      | (?P<sign>%[^%\s]*%|\*\*|[<>=!]=|&&|\|\||[-+*/^:~<>=!&|(),])
      | (?P<quoted>`(?:[^`\\]|\\.)++`)
      | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
      | (?P<end>\Z)
      | (?P<stray>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}

_COMPARISON, _POWER = 4, 10
_INFIX = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(("==", "!=", "<", ">", "<=", ">="), _COMPARISON),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    **dict.fromkeys(("%in%", "%%", "%/%"), 7),
    ":": 8,
    "^": _POWER,
}
_PREFIX = {"!": 3, "-": 9, "+": 9}
_HINTS = {
    "=": "Compare with '=='.",
    "&&": "Write '&' to compare row by row.",
    "||": "Write '|' to compare row by row.",
    "~": "A formula has one '~', between the response and the predictors.",
    ":": "Only stats::, splines:: and base:: can stand before a function.",
    "$": "Name the column alone, without 'data$'.",
    "[": "Choose rows with subset, and put a name that has brackets in `backticks`.",
    **dict.fromkeys("“”‘’", "Use straight quotes."),
    **dict.fromkeys("−–—", "Use a plain '-'."),
    **dict.fromkeys("\"'`", "This quote is never closed, or is empty."),
}
_USUAL_HINT = "Join terms with '+', and put a name that has spaces or signs in `backticks`."


class Formula(NamedTuple):
    left: Node | None
    right: Node


def parse_formula(text: str) -> Formula:
    """`left ~ right`, where the left side may be absent."""
    parser = _Parser(text)
    left = None if parser.text == "~" else parser.side()
    if parser.kind == "end":
        raise error_at(parser.span, "the formula has no '~'. Write it as response ~ predictors.")
    parser.expect("~")
    return Formula(left, parser.last_side())


def parse_expression(text: str) -> Node:
    return _Parser(text).last_side()


def _unquote(token: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) == 1:
            return _ESCAPED.get(code, code)
        return chr(int(code[1:], 16)).encode(errors="replace").decode()

    return _ESCAPE.sub(unescape, token[1:-1])


class _Parser:
    def __init__(self, source: str) -> None:
        if not isinstance(source, str):
            raise LinmodError(f"a formula is text, such as 'y ~ x', not {type(source).__name__}.")
        if len(source) > MAX_LENGTH:
            raise LinmodError(f"the formula is longer than {MAX_LENGTH:,} characters. Use '.' for all columns.")
        self.source = source
        self.kind, self.text = "", ""
        self.span: Span = (source, 0, 0)
        self.advance()

    def advance(self) -> None:
        self.consumed = self.span[2]
        match = _TOKEN.match(self.source, self.consumed)
        assert match is not None and match.lastgroup is not None  # the last two branches match anything
        self.kind, text, end = match.lastgroup, match[match.lastgroup], match.end()
        self.text = "^" if text == "**" else text
        self.span = (self.source, end - len(text), end)

    def since(self, start: int) -> Span:
        return (self.source, start, self.consumed)

    def unexpected(self, wanted: str) -> LinmodError:
        if self.kind == "end":
            return error_at(self.span, f"the formula ends where {wanted} should follow.")
        hint = "The operators are %in%, %% and %/%." if self.text[0] == "%" else _USUAL_HINT
        return error_at(self.span, f"expected {wanted}, not {self.text[:40]!r}. {_HINTS.get(self.text, hint)}")

    def expect(self, sign: str) -> None:
        if self.text != sign:
            raise self.unexpected(repr(sign))
        self.advance()

    def too_deep(self, span: Span) -> LinmodError:
        return error_at(span, f"the formula nests more than {MAX_DEPTH} deep. Compute this column beforehand.")

    def side(self) -> Node:
        node = self.expression(0, 0)
        if len(self.source) > MAX_DEPTH:
            # A left operand gains depth after it is parsed, which the count on the way down misses.
            level = [node]
            for _ in range(MAX_DEPTH + 1):
                level = [child for parent in level for child in children(parent)]
            if level:
                raise self.too_deep(level[0].span)
        return node

    def last_side(self) -> Node:
        node = self.side()
        if self.kind != "end":
            raise self.unexpected("an operator")
        return node

    def expression(self, above: int, depth: int) -> Node:
        """The longest expression whose operators all have a precedence higher than `above`."""
        if depth > MAX_DEPTH:
            raise self.too_deep(self.span)
        start = self.span[1]
        node = self.operand(depth)
        while (precedence := _INFIX.get(self.text, 0)) > above:
            operands = [node]
            operators: list[str] = []
            while _INFIX.get(self.text) == precedence:
                if operators and precedence == _COMPARISON:
                    raise error_at(self.span, "comparisons cannot be chained. Write a < x & x < b.")
                operators.append(self.text)
                self.advance()
                operands.append(self.expression(precedence - (precedence == _POWER), depth + 1))
            node = Chain(operands, operators, self.since(start))
        return node

    def operand(self, depth: int) -> Node:
        kind, text, span = self.kind, self.text, self.span
        if kind in ("end", "stray") or (kind == "sign" and text != "(" and text not in _PREFIX):
            raise self.unexpected("a name, a number or '('")
        self.advance()
        if kind == "name":
            if self.text == "(":
                return self.call(text, span[1], depth)
            return Word(text, span) if text in WORDS else Name(text, span)
        if kind == "quoted":
            return Name(_unquote(text), span)
        if kind == "number":
            value = float(text.removesuffix("L"))
            return Word("Inf", span) if value == float("inf") else Literal(value, span)
        if kind == "string":
            return Literal(_unquote(text), span)
        inner = self.expression(_PREFIX.get(text, 0), depth + 1)
        if text == "(":
            self.expect(")")
        return Unary(text, inner, self.since(span[1]))

    def call(self, function: str, start: int, depth: int) -> Call:
        arguments: list[Node] = []
        keywords: list[str | None] = []
        self.advance()
        while self.text != ")":
            if arguments:
                if self.text != ",":
                    raise self.unexpected("',' or ')'")
                self.advance()
            keyword, argument = None, self.expression(0, depth + 1)
            if self.text == "=" and isinstance(argument, Name):
                self.advance()
                keyword, argument = argument.name, self.expression(0, depth + 1)
            arguments.append(argument)
            keywords.append(keyword)
        self.advance()
        return Call(function, arguments, keywords, self.since(start))
