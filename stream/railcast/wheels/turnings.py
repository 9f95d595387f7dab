"""The turnings and exchanges in a track, as a table for the planner."""

import numpy as np
import polars as pl

from railcast.wheels.layout import DIAMETER, WHEELSET, Layout
from railcast.wheels.track import Track

TURNINGS = pl.Schema(
    {
        **dict.fromkeys(WHEELSET, pl.String()),
        "date": pl.Date(),
        "kind": pl.String(),
        "logged": pl.Boolean(),
        **dict.fromkeys(("diameter_before_mm", "diameter_after_mm"), pl.Float64()),
    }
)
EXCHANGE_MM = 2.0  # a wheelset that grows this much is another one


def turnings(train: str, layout: Layout, track: Track) -> pl.DataFrame:
    diameters = np.fmax(*np.moveaxis(track.size[..., DIAMETER], -1, 0))
    rows = {}  # by wheelset and date, as a log and the readings may both show one turning
    for n, wheelset in np.argwhere(track.cut):
        before, later = np.fmax(*track.before[n, wheelset]), diameters[n:, wheelset]
        after = later[np.isnan(later).argmin()]
        kind = "exchange" if after > before + EXCHANGE_MM else "turning"
        key = (train, *layout.axle.places[wheelset][:3], int(track.turned[n, wheelset]))
        rows[key] = (*key, kind, bool(track.passes.marked[n, wheelset]), before, after)
    table = pl.DataFrame(list(rows.values()), TURNINGS, orient="row")
    return table.with_columns(pl.col(pl.Float64).round(2).fill_nan(None))
