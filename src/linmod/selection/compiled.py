"""The branch and bound loops, compiled."""

import numba
from numba.extending import register_jitable

from linmod.selection import branch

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
    register_jitable(error_model="numpy", fastmath={"contract"})(_helper)  # type: ignore[no-untyped-call]

advance = numba.njit(nogil=True, cache=True)(branch.advance)
