"""The comfort indices of a 5 s block, and their scales.

To add an index, give it a field in `ComfortRow` and a line in `measure`.
"""

from datetime import datetime

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from railcast.alerts import Source
from railcast.common import Array
from railcast.ride.clock import RATE_HZ
from railcast.ride.samples import AXES
from railcast.ride.weightings import WB_EN, WD, WK

BLOCK_S = 5
BLOCK_TICKS = BLOCK_S * RATE_HZ
N_MV_BLOCKS = 60  # five minutes
N_MV_RANK = 57  # the 95th percentile of 60 values
SLICES_PER_S = 20  # MTVV's one-second window moves by a slice

Z, Y, X, Z_EN = range(4)  # the first three are the axes, in their order
WEIGHTINGS = ((Z, WK), (Y, WD), (X, WD), (Z, WB_EN))
_SUFFIXES = dict(zip(("_z", "_y", "_x"), AXES, strict=True))


class ComfortRow(msgspec.Struct, frozen=True, kw_only=True):
    """Five seconds of one source. An index is null where an axis that it needs is."""

    source: Source
    start: int  # the index in the run of the first sample
    line: str | None
    track: str | None
    start_m: float
    end_m: float
    time: datetime | None  # these three are at the end
    latitude: float | None
    longitude: float | None
    speed_kmh: float | None
    bandwidth_hz: float | None
    valid: bool
    reason: str | None  # why it is not valid
    out_of_range: bool  # the input was outside what the model was trained on
    # EN 12299 and UIC 513
    cc_x: float | None
    cc_y: float | None
    cc_z: float | None
    n_mv: float | None
    # ISO 2631-1
    aw_x: float | None
    aw_y: float | None
    aw_z: float | None
    a_v: float | None
    vdv_x: float | None
    vdv_y: float | None
    vdv_z: float | None
    mtvv_x: float | None
    mtvv_y: float | None
    mtvv_z: float | None
    # Sperling, and GB/T 5599
    wz_y: float | None
    wz_z: float | None
    w_y: float | None
    w_z: float | None
    # Words, given only where the index can be trusted
    cc_y_scale: str | None
    cc_z_scale: str | None
    n_mv_scale: str | None
    uic_scale: str | None
    iso_scale: str | None
    wz_scale: str | None
    w_scale: str | None


_FIELDS = ComfortRow.__struct_fields__
INDICES = _FIELDS[_FIELDS.index("cc_x") : _FIELDS.index("cc_y_scale")]


def measure(raw: Array, weighted: Array, power: Array) -> dict[str, Array]:
    """Each index as [source, block], from signals as [source, axis or weighting, block, tick].

    `power` is the weighted mean square of each slice, starting a second before the block.
    """
    mean_square = power[..., SLICES_PER_S:].sum(axis=-1) / (BLOCK_S * SLICES_PER_S)
    rms = np.sqrt(mean_square)
    squares = np.square(weighted[:, :Z_EN])
    vdv = (np.vecdot(squares, squares) / RATE_HZ) ** 0.25
    energy = np.fmax(power[:, :Z_EN], 0).cumsum(axis=-1, dtype=float)  # NaN counts as nothing
    running = (energy[..., SLICES_PER_S:] - energy[..., :-SLICES_PER_S]) / SLICES_PER_S
    mtvv = np.where(np.isnan(vdv), np.nan, np.sqrt(running.max(axis=-1)))
    lines = np.abs(np.fft.rfft(raw[:, :X].astype(float))[..., _LINES]) * (2 / BLOCK_TICKS)
    wz = np.vecdot(lines**2, _SPERLING_SQUARED) ** 0.15
    w = 3.57 * np.vecdot(lines**2 * lines, _GB_5599) ** 0.1
    return {
        "cc_x": rms[:, X],
        "cc_y": rms[:, Y],
        "cc_z": rms[:, Z_EN],
        "a_v": np.sqrt(mean_square[:, :Z_EN].sum(axis=1)),
        **_by_axis("aw", rms),
        **_by_axis("vdv", vdv),
        **_by_axis("mtvv", mtvv),
        **_by_axis("wz", wz),
        **_by_axis("w", w),
    }


def mean_comfort(cc: Array) -> Array:
    """N_MV of every 60 consecutive blocks of `cc` [axis, block]."""
    ranked = np.sort(sliding_window_view(cc, N_MV_BLOCKS, axis=-1))
    return np.asarray(6 * np.linalg.norm(ranked[..., N_MV_RANK - 1], axis=0))


def axis_of(index: str) -> str | None:
    """The axis that an index is named for; None for one that needs all three."""
    return _SUFFIXES.get(index[-2:])


def _by_axis(name: str, values: Array) -> dict[str, Array]:
    return {name + end: values[:, n] for n, end in enumerate(_SUFFIXES) if n < values.shape[1]}


def _sperling(f: Array) -> Array:
    """B(f), vertical and lateral, for amplitudes in m/s²."""
    above = 1.911 * f**2 + (0.25 * f**2) ** 2
    below = (1 - 0.277 * f**2) ** 2 + (1.563 * f - 0.0368 * f**3) ** 2
    return np.outer([0.588, 0.735], 100 * np.sqrt(above / below) * (f <= 30))


def _gb_5599(f: Array) -> Array:
    """F(f)/f, vertical and lateral."""
    vertical = np.select([f < 5.9, f < 20], [0.325 * f**2, 400 / f**2], 1)
    lateral = np.select([f < 5.4, f < 26], [0.8 * f**2, 650 / f**2], 1)
    return np.asarray(np.stack([vertical, lateral]) / f)


_LINES = slice(3, 40 * BLOCK_S + 1)  # of a block's spectrum: 0.5 to 40 Hz
_HZ = np.fft.rfftfreq(BLOCK_TICKS, 1 / RATE_HZ)[_LINES]
_SPERLING_SQUARED = _sperling(_HZ)[:, None] ** 2
_GB_5599 = _gb_5599(_HZ)[:, None]


class Scale:
    """Words for the worst of some indices. Each word holds from its figure up to the next."""

    def __init__(self, indices: tuple[str, ...], words: dict[float, str]) -> None:
        self.indices, self.words = indices, words
        self._figures = np.array([*words, np.nan])
        self._words = np.array([None, *words.values(), None])

    def grade(self, values: Array) -> Array:
        """The word for each value, and None for NaN."""
        return self._words[self._figures.searchsorted(values, side="right")]


_CC = {0: "very comfortable", 0.2: "comfortable", 0.3: "medium", 0.4: "less comfortable"}
SCALES = {
    "cc_y_scale": Scale(("cc_y",), _CC),
    "cc_z_scale": Scale(("cc_z",), _CC),
    "n_mv_scale": Scale(
        ("n_mv",),
        {
            0: "very comfortable",
            1.5: "comfortable",
            2.5: "medium",
            3.5: "uncomfortable",
            4.5: "very uncomfortable",
        },
    ),
    "uic_scale": Scale(
        ("n_mv",), {0: "very good", 1: "good", 2: "moderate", 4: "poor", 5: "very poor"}
    ),
    # The standard's bands overlap; a value in two of them gets the worse.
    "iso_scale": Scale(
        ("a_v",),
        {
            0: "not uncomfortable",
            0.315: "a little uncomfortable",
            0.5: "fairly uncomfortable",
            0.8: "uncomfortable",
            1.25: "very uncomfortable",
            2: "extremely uncomfortable",
        },
    ),
    "wz_scale": Scale(
        ("wz_y", "wz_z"),
        {
            0: "not noticeable",
            1: "just noticeable",
            2: "clearly noticeable",
            2.5: "pronounced",
            3: "strong",
            3.25: "very irregular",
            3.5: "unpleasant",
            4: "harmful if prolonged",
        },
    ),
    "w_scale": Scale(("w_y", "w_z"), {0: "excellent", 2.5: "good", 2.75: "pass", 3: "fail"}),
}
