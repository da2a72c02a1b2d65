"""Which predictors get a panel."""

from collections.abc import Mapping, Sequence

import numpy as np

from linmod.errors import LinmodError, suggestion
from linmod.fit import Fit
from linmod.inference.coefficients import tidy
from linmod.inference.options import Names

USUAL_PANELS, MOST_PANELS = 24, 100


def strengths(fit: Fit) -> dict[str, float]:
    """The largest |t| of each coefficient, variable and term."""
    design, sizes = fit.design, np.nan_to_num(np.abs(tidy(fit)["statistic"]))
    found = dict(zip(design.names, sizes.tolist(), strict=True))
    for term, label, span in zip(design.terms.terms, design.terms.labels, design.spans, strict=True):
        for name in (label, *term):
            found[name] = max(found.get(name, 0.0), sizes[span].max(initial=0))
    return found


def chosen(
    fit: Fit, terms: Names, choices: Sequence[str], aliases: Mapping[str, Sequence[str]], usual: int = USUAL_PANELS
) -> tuple[list[str], str]:
    """The choices that `terms` names, or else the strongest, with a footnote if that leaves some out.

    `aliases` are other names for some of them, such as a factor's for its coefficients.
    """
    if terms is not None:
        names = [each for name in _listed(terms) for each in _meant(name, choices, aliases)]
        if len(names := list(dict.fromkeys(names))) > max(MOST_PANELS, usual):
            raise LinmodError(f"one figure can show at most {max(MOST_PANELS, usual)} terms. Name fewer.")
        return names, ""
    if len(choices) <= usual:
        return list(choices), ""
    strength = strengths(fit)
    for alias, meant in aliases.items():
        if len(meant) == 1:
            strength[meant[0]] = max(strength.get(alias, 0.0), strength.get(meant[0], 0.0))
    kept = set(sorted(choices, key=lambda name: -strength.get(name, 0.0))[:usual])
    return [name for name in choices if name in kept], f"The {usual} of {len(choices):,} with the largest |t|."


def _listed(terms: object) -> Sequence[str]:
    names = [terms] if isinstance(terms, str) else terms
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise LinmodError(f"terms must be a name or a list of names, not {terms!r:.60}.")
    return names


def _meant(name: str, choices: Sequence[str], aliases: Mapping[str, Sequence[str]]) -> Sequence[str]:
    if name in choices:
        return [name]
    if meant := [each for each in aliases.get(name, ()) if each in choices]:
        return meant
    raise LinmodError(f"this plot has no term {name!r}. {suggestion(name, choices, 'terms')}")


def coefficients_by_term(fit: Fit) -> dict[str, Sequence[str]]:
    design = fit.design
    return {
        label: design.names[span.start : span.stop]
        for label, span in zip(design.terms.labels, design.spans, strict=True)
    }
