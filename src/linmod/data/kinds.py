"""One word for the type of a column."""

from linmod.formula.values import Factor, Logical, Time, Value

KINDS = ("number", "text", "logical", "date", "datetime", "duration")


def kind_of(value: Value) -> str:
    if isinstance(value, Time):
        return value.kind
    return "text" if isinstance(value, Factor) else "logical" if isinstance(value, Logical) else "number"
