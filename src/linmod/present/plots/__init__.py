"""Figures of a fit: `draw(fit, kind, **options)`, then `render`. Importing this imports Matplotlib.

The passes over the rows are shared by all plots of one fit. A panel is 4.6 inches wide, which a phone can show.
Kinds with a panel for each predictor take `terms=` to choose some, and `columns=1` to stack them.
"""

from linmod.present.plots.figure import render
from linmod.present.plots.kinds import KINDS, draw

__all__ = ["KINDS", "draw", "render"]
