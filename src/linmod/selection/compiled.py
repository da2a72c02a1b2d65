"""The branch and bound loops, compiled."""

from typing import Any

import numba
from numba.extending import register_jitable

from linmod.selection import branch

# The loops allocate nothing, and counting references to the tree's arrays would be most of the code.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}

for _helper in (
    branch.triangulate,
    branch.copy_terms,
    branch.rss_of,
    branch.record,
    branch.can_improve,
    branch.rank_terms,
    branch.try_each,
    branch.open_node,
):
    register_jitable(**_OPTIONS)(_helper)

advance = numba.njit(nogil=True, cache=True, **_OPTIONS)(branch.advance)
