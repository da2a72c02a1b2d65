"""Names beside points, placed where they cover neither each other nor, if it can be helped, the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.transforms import Affine2D, offset_copy

from linmod.arrays import Matrix, Vector
from linmod.present.plots.panel import GREY, INK, Panel
from linmod.present.plots.text import literal, shortened, width

SIZE = 8.5
_WORD = np.array([28, 6])  # the width and half the height of a contour's value
_HEIGHT, _WIDEST = 11.5, 105.0
_GAPS = (4.0, 11.0, 20.0, 32.0, 48.0, 70.0)  # from the point to its name; all but the first get a line
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 22, 158, 338, 202, 68, 112, 292, 248])
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_ALONG = np.linspace(0.15, 0.95, 7)
_LOOK: dict[str, Any] = {"ha": "center", "va": "center", "size": SIZE, "color": INK, "zorder": 7}


def place(ax: Axes, panel: Panel) -> None:
    """Each in turn takes its cheapest free place. One that finds none is left out."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    callouts, scale = panel.callouts, 72 / figure.dpi
    frame = np.asarray(ax.bbox.extents) * scale
    anchors = ax.transData.transform([callout[:2] for callout in callouts]) * scale
    points = ax.transData.transform(np.column_stack(panel.obstacles)) * scale
    words = ax.transData.transform(np.column_stack(panel.reserved)) * scale
    gaps = np.repeat(_GAPS, len(_ANGLES))
    directions = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_GAPS), 1))
    taken = np.vstack([np.hstack([anchors - 2.5, anchors + 2.5]), np.hstack([words - _WORD, words + _WORD * (0, 1)])])
    named, backings, leaders, crossed = [], [], [], np.empty((0, 4))
    for callout, anchor in zip(callouts, anchors, strict=True):
        text = shortened(callout.text, _WIDEST, SIZE)
        half = np.array([width(text, SIZE) + 3, _HEIGHT]) / 2
        ends = anchor + directions * gaps[:, None]
        centers = ends + half * directions / np.abs(directions).max(axis=1, keepdims=True)
        boxes = np.hstack([centers - half, centers + half])
        is_free = (boxes[:, :2] >= frame[:2]).all(axis=1) & (boxes[:, 2:] <= frame[2:]).all(axis=1)
        is_free &= _overlaps(boxes, taken) == 0
        if not is_free.any():
            continue
        near = points[(np.abs(points - anchor) < _GAPS[-1] + 2 * half).all(axis=1)]
        costs = gaps / 8 + 2 * np.sqrt(_overlaps(boxes, np.hstack([near - 2, near + 2])))
        trails = anchor + (ends - anchor) * _ALONG[:, None, None]  # points on each leader
        crossings = _overlaps(np.tile(trails.reshape(-1, 2), 2), taken[len(anchors) :]).reshape(len(_ALONG), -1)
        costs += 5 * (crossings.any(axis=0) + (_overlaps(boxes, crossed) > 0).astype(float))
        best = int(np.argmin(np.where(is_free, costs, np.inf)))
        taken = np.vstack([taken, boxes[best]])
        right, up = centers[best] - anchor
        beside = offset_copy(ax.transData, figure, right, up, units="points")
        ax.text(callout.x, callout.y, text, transform=beside, gid="name", **_LOOK, **literal(text))
        has_leader = gaps[best] > _GAPS[0]
        if has_leader:
            crossed = np.vstack([crossed, np.tile(trails[:, best], 2)])
        named.append(callout[:2])
        backings.append(centers[best] - anchor + (half - 1) * _CORNERS)
        leaders.append(np.array([(0, 0), (ends[best] - anchor) * has_leader]))
    if named:
        # In points from each row, as the names are, so that they stay together when the axes are resized.
        points_from: dict[str, Any] = {"offsets": named, "offset_transform": ax.transData}
        points_from["transform"] = Affine2D().scale(1 / 72) + figure.dpi_scale_trans
        pale = PolyCollection(backings, facecolors="white", linewidths=0, alpha=0.65, zorder=6, **points_from)
        ax.add_collection(pale, autolim=False)
        ax.add_collection(LineCollection(leaders, colors=GREY, linewidths=0.6, zorder=4, **points_from), autolim=False)


def _overlaps(boxes: Matrix, others: Matrix) -> Vector:
    """How many of the others each box touches. A box is left, bottom, right, top."""
    left, bottom, right, top = boxes.T[:, :, None]
    touches = (left < others[:, 2]) & (right > others[:, 0]) & (bottom < others[:, 3]) & (top > others[:, 1])
    return np.asarray(touches.sum(axis=1))
