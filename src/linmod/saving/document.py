"""The envelope of a model file: strict JSON, a version, a checksum, and exact matrices."""

import base64
import hashlib
import json
import math
from typing import Any

import numpy as np

from linmod.arrays import Matrix
from linmod.errors import LinmodError

FORMAT, VERSION = "linmod model", 1
MOST_BYTES = 1 << 30
_SPECIAL = "$number"


class Damaged(Exception):
    """What is wrong with the content of a model file."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Damaged(problem)


def to_text(content: dict[str, Any]) -> str:
    """One line for each part, so that the formula and the coefficients can be read at a glance."""
    content = _plain(content)
    parts = {"format": FORMAT, "version": VERSION, **content, "checksum": checksum(content)}
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in parts.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def from_text(text: bytes, name: str) -> dict[str, Any]:
    remedy = "Give a file made by .save() or linmod fit --save."
    try:
        parts = json.loads(text)
    except ValueError, RecursionError:
        require(FORMAT.encode() not in text[:200], "it is not complete JSON")
        raise LinmodError(f"{name} is {'not a linmod model' if text else 'empty'}. {remedy}") from None
    if not isinstance(parts, dict) or parts.pop("format", None) != FORMAT:
        raise LinmodError(f"{name} is not a linmod model. {remedy}")
    version = parts.pop("version", None)
    require(type(version) is int and version >= 1, "it has no version")
    if version > VERSION:
        raise LinmodError(
            f"{name} was saved by a newer linmod, in version {version} of the format; this one reads up to "
            f"version {VERSION}. Upgrade linmod."
        )
    require(parts.pop("checksum", None) == checksum(parts), "its checksum does not match its content")
    return dict(_restored(parts))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _packed(value) if value.ndim == 2 else _plain(value.tolist())
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return {_SPECIAL: str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        if len(value) == 1 and value.get(_SPECIAL) in ("nan", "inf", "-inf"):
            return float(value[_SPECIAL])
        return {key: _restored(item) for key, item in value.items()}
    return [_restored(item) for item in value] if isinstance(value, list) else value


def _packed(matrix: Matrix) -> dict[str, Any]:
    # The order in memory decides the order of BLAS's sums, and so the last digit of a prediction.
    by_column = matrix.strides[0] < matrix.strides[1]
    data = (matrix.T if by_column else matrix).astype("<f8", copy=False).tobytes()
    return {"shape": list(matrix.shape), "by_column": by_column, "data": base64.b64encode(data).decode()}


def unpacked(packed: dict[str, Any], shape: tuple[int, int], what: str) -> Matrix:
    require(packed["shape"] == list(shape), f"{what} has the wrong shape")
    values = np.frombuffer(base64.b64decode(packed["data"], validate=True), "<f8").astype(np.float64)
    require(len(values) == math.prod(shape), f"{what} has the wrong size")
    return values.reshape(shape[::-1]).T if packed["by_column"] else values.reshape(shape)
