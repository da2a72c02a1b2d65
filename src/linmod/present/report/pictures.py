"""Plots as images inside the page. An <img> keeps each SVG's ids and styles to itself, and can run nothing."""

from base64 import b64encode
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linmod.errors import LinmodError, listing
from linmod.fit import Fit
from linmod.inference.typical import inputs_of
from linmod.present.plots import draw, render
from linmod.present.plots.choosing import chosen
from linmod.present.report.blocks import Block, Gallery, Image, aside, attempt
from linmod.views.effects import predictor_names

_PIXELS = 96  # to an inch of figure
_MOST_EFFECTS = 8


def image(fit: Fit, kind: str, **options: Any) -> Image:
    figure: Figure = draw(fit, kind, **options)
    predictions = [line.get_ydata() for line in figure.axes[0].lines if line.get_gid() == "fit"]
    if kind == "effects" and not any(np.isfinite(heights).any() for heights in predictions):
        raise LinmodError("aliased columns leave the predictions undetermined. Drop the terms that they belong to.")
    uri = "data:image/svg+xml;base64," + b64encode(render(figure, "svg")).decode()
    width, height = (round(_PIXELS * inches) for inches in figure.get_size_inches())
    finding = " ".join(figure.axes[0].get_title().split())
    return Image(uri, f"{kind.replace('_', '-').capitalize()} plot: {finding}", width, height)


def pictured(fit: Fit, kind: str, **options: Any) -> list[Block]:
    return attempt(lambda: [Gallery([image(fit, kind, **options)])], "No plot")


def effect_pictures(fit: Fit) -> list[Block]:
    """An image for each predictor, so that they can stand in one column on a phone."""
    every = predictor_names(fit)
    names, footnote = chosen(fit, None, every, inputs_of(fit), _MOST_EFFECTS)
    images, excuses = [], defaultdict(list)
    for name in names:
        try:
            images.append(image(fit, "effects", terms=name))
        except LinmodError as error:
            excuses[str(error)].append(name)
    blocks: list[Block] = [Gallery(images)] if images else []
    blocks += [aside(f"No plot for {listing(undrawn)}: {excuse}") for excuse, undrawn in excuses.items()]
    if footnote and images:
        blocks.append(aside(f'These are the {len(names)} clearest of {len(every):,}; fit.plot("effects") draws more.'))
    return blocks
