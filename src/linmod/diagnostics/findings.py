"""What `check` answers with, and the limits that its verdicts share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

type Status = Literal["problem", "warning", "ok", "not checked"]

STATUSES: tuple[Status, ...] = ("problem", "warning", "ok", "not checked")  # worst first
ALARM_LEVEL = 0.01  # each check's chance of a false alarm, so that all together stay under 1 in 10
SIGNIFICANCE = 0.05  # what a coefficient's conclusion is judged by


@dataclass(frozen=True)
class Finding:
    """The answer to one check."""

    check: str
    status: Status
    headline: str  # the finding in a few words, fit for a plot's title
    message: str  # the evidence, what it does to the conclusions, and the next step
    next_step: str | None = None  # the call that the message ends with, on a model named `fit`
    terms: tuple[str, ...] = ()  # the predictors concerned, worst first
    rows: tuple[Any, ...] = ()  # the ids of the flagged rows, worst first
    positions: tuple[int, ...] = ()  # the same rows' places in the data, from 0
    evidence: Mapping[str, Any] = field(default_factory=dict)  # the numbers behind the verdict

    @property
    def is_alarm(self) -> bool:
        return self.status in ("problem", "warning")

    @property
    def explanation(self) -> str:
        """The message without its next step."""
        return self.message.removesuffix(f" Next: {self.next_step}")
