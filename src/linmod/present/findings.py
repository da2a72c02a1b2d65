"""`check`: the findings of every check, and how they print."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from html import escape
from typing import Any, overload

from linmod.data.notebook import notebook_html
from linmod.diagnostics.assessment import Assessment
from linmod.diagnostics.findings import STATUSES, Finding
from linmod.diagnostics.flagged import Cutoff, Cutoffs, checked_cutoff
from linmod.diagnostics.serial import require_column
from linmod.errors import LinmodError, counted, suggestion
from linmod.fit import Fit
from linmod.present import findings_design as design
from linmod.present import findings_patterns as patterns
from linmod.present import findings_rows as rows
from linmod.present.phrases import finding

_OF_RESIDUALS = ("linearity", "variance", "normality", "independence", "outliers", "influence")
_WIDTH = 100
_COLOURS = {"problem": "#c0392b", "warning": "#b9770e", "ok": "#1e8449", "not checked": "#808080"}


@dataclass(frozen=True, repr=False)
class Findings(Sequence[Finding]):
    """One finding for each check, worst first. Index it by place, or by a check's name."""

    formula: str
    findings: tuple[Finding, ...]

    def __len__(self) -> int:
        return len(self.findings)

    @overload
    def __getitem__(self, key: int | str) -> Finding: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Finding]: ...
    def __getitem__(self, key: int | str | slice) -> Finding | Sequence[Finding]:
        if not isinstance(key, str):
            return self.findings[key]
        by_name = {each.check: each for each in self.findings}
        if key not in by_name:
            raise LinmodError(f"there is no check {key!r}. {suggestion(key, by_name, 'checks')}")
        return by_name[key]

    @property
    def status(self) -> str:
        """The worst status."""
        return self.findings[0].status

    @property
    def verdict(self) -> str:
        """'1 problem and 2 warnings'."""
        counts = {status: sum(each.status == status for each in self.findings) for status in STATUSES}
        alarms = " and ".join(counted(counts[status], status) for status in STATUSES[:2] if counts[status])
        unchecked = f"; {counts['not checked']} not checked" if counts["not checked"] else ""
        return (alarms or "no problems found") + unchecked

    def to_dicts(self) -> list[dict[str, Any]]:
        return [asdict(each) for each in self.findings]

    def __repr__(self) -> str:
        lines, indent = textwrap.wrap(f"Checks of {self.formula}: {self.verdict}", _WIDTH), " " * 13
        for each in self.findings:
            lines += ["", f"{each.status.upper() if each.is_alarm else each.status:<13}{each.check}: {each.headline}"]
            lines += textwrap.wrap(
                each.explanation, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
            )
            lines += [f"{indent}Next: {each.next_step}"] if each.next_step else []  # unbroken, to be pasted
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def row(each: Finding) -> str:
            step = f"<br>Next: <code>{escape(each.next_step)}</code>" if each.next_step else ""
            cells = (
                f'<strong style="color:{_COLOURS[each.status]};white-space:nowrap">{each.status}</strong>',
                each.check,
                f"<strong>{escape(each.headline)}</strong><br>{escape(each.explanation)}{step}",
            )
            return "".join(f'<td style="text-align:left;vertical-align:top">{cell}</td>' for cell in cells)

        title = f"<p>Checks of <code>{escape(self.formula)}</code>: {self.verdict}</p>"
        table = "".join(f"<tr>{row(each)}</tr>" for each in self.findings)
        return notebook_html(f"{title}<table>{table}</table>")


def check(
    fit: Fit,
    order: str | None = None,
    cluster: str | None = None,
    *,
    vif: Cutoff = None,
    leverage: Cutoff = None,
    cooks: Cutoff = None,
    dfbetas: Cutoff = None,
) -> Findings:
    cutoffs, most_vif = Cutoffs.of(fit, leverage, cooks, dfbetas), checked_cutoff("vif", vif, 5)
    for option, name in (("order", order), ("cluster", cluster)):
        if name is not None:
            require_column(fit, name, option)

    def compute() -> Findings:
        found = _of_residuals(fit, cutoffs, order, cluster)
        found += [design.collinearity(fit, most_vif), design.sample_size(fit), design.missing_rows(fit)]
        return Findings(fit.design.request.formula, tuple(sorted(found, key=lambda each: STATUSES.index(each.status))))

    return fit.remember(f"check {order!r} {cluster!r} {most_vif} {cutoffs}", compute)


def _of_residuals(fit: Fit, cutoffs: Cutoffs, order: str | None, cluster: str | None) -> list[Finding]:
    if fit.data is None:
        reason = "No rows to check", "A saved model does not hold its rows. Fit it again to check them."
    elif fit.df_residual < 2:
        reason = "Too few rows to check", "The coefficients use up the rows, and leave no residuals to read."
    elif fit.is_perfect:
        reason = "The fit is perfect", "The residuals are only rounding error. Was the response made from a predictor?"
    else:
        assessment = Assessment(fit, cutoffs)
        return [
            *patterns.of_shape(assessment),
            patterns.independence(assessment, order, cluster),
            rows.outliers(assessment),
            rows.influence(assessment),
        ]
    return [finding(name, "not checked", *reason) for name in _OF_RESIDUALS]
