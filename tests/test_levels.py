"""Text as codes, whichever way it is encoded."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linmod.data import levels


def assert_encodes(series):
    factor = levels.text_factor(series)
    assert sorted(factor.levels) == sorted(series.drop_nulls().unique())
    assert [None if code < 0 else factor.levels[code] for code in factor.codes.tolist()] == series.to_list()


@given(
    st.lists(st.sampled_from(["", "a", "A", "a label too long to be held inline", None]) | st.text(), min_size=1),
    st.integers(1, 6),
    st.booleans(),
)
def test_any_text_keeps_its_value(texts, sampled, all_collide):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_MANY_ROWS": 1, "_FEW_ROWS": 3, "_SAMPLED_ROWS": sampled, "_CACHED_ROWS": 7}.items():
            patch.setattr(levels, name, value)
        if all_collide:
            patch.setattr(levels, "_slots", lambda series: np.zeros(len(series), np.uint16))
        assert_encodes(pl.Series(texts, dtype=pl.String))


@pytest.mark.parametrize("count", [3, 900, 50_000])
def test_long_chunked_text_with_rare_levels_and_nulls(count):
    rng = np.random.default_rng(count)
    series = pl.Series([f"level {i}" for i in range(count)]).gather(rng.integers(count, size=300_000))
    series = series.scatter([5, 299_998], ["rare", "rarer"]).scatter(np.arange(7, 300_000, 50), None)
    assert_encodes(pl.concat([series[:1000], series[1000:]], rechunk=False))
