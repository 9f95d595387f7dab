import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from railcast.report.trace import BINS, Trace

SIGNAL = "body_vertical_ms2"


@given(st.lists(st.integers(1, 40_000), min_size=1, max_size=6), st.integers(0, 99))
def test_thinning_is_bounded_and_keeps_every_peak(lengths, seed):
    values = np.random.default_rng(seed).standard_t(2, sum(lengths)).astype(np.float32)
    run = pl.DataFrame({"position_m": np.arange(len(values)) / 4, SIGNAL: values, "flags": 0})
    trace = Trace()
    for length in lengths:
        trace.add(run[trace.count : trace.count + length], [])

    assert len(trace.start) <= 2 * BINS
    bins = np.split(values, trace.start[1:])
    np.testing.assert_array_equal(trace.envelope(SIGNAL).T, [(b.min(), b.max()) for b in bins])
