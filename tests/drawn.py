"""Reads the marks back out of a figure."""

import numpy as np


def marks(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def points(ax, gid="points"):
    """x and y of all the lines or dots of this name."""
    return np.vstack([line.get_xydata() for line in marks(ax, gid)]).T


def texts(ax, gid):
    return [text.get_text() for text in marks(ax, gid)]


def band(ax, place=0):
    """x, and the lower and upper edge."""
    x, y = marks(ax, "band")[place].get_paths()[0].vertices.T
    at = np.unique(x)
    return at, np.array([y[x == each].min() for each in at]), np.array([y[x == each].max() for each in at])
