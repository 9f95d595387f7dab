"""Recent readings, held as they came so that a late one can still take its place among them.

Of a wheel's readings on one day, the first and the last are kept. That bounds the state, keeps a
day's before and after, and comes to the same whatever the order and however many the repeats.
"""

from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from railcast.common import Array
from railcast.wheels.layout import DAY_S, SIDES
from railcast.wheels.readings import QUANTITIES

# A day's slots: its first and last reading, the lathe's mark, and the first and last after that.
_MARK_SLOT, _AFTER_MARK_SLOT, _SLOTS = 2, 3, 5
_NO_MARK = np.iinfo(np.int64).max


class Passes(NamedTuple):
    """A train's readings on one time line."""

    second: Array  # [pass]
    day: Array  # [pass]
    sizes: Array  # [pass, wheelset, side, quantity], NaN where not measured
    marked: Array  # [pass, wheelset]: the lathe's log has a turning just before it

    def part(self, which: slice | Array) -> "Passes":
        return Passes(*(values[which] for values in self))


class Recent(msgspec.Struct, frozen=True):
    """Rows in order of wheel and time."""

    wheel: Array
    second: Array
    turned: Array
    sizes: Array  # [row, quantity]

    @classmethod
    def empty(cls) -> "Recent":
        sizes = np.empty((0, len(QUANTITIES)), np.float32)
        return cls(np.empty(0, np.uint16), np.empty(0, np.int64), np.empty(0, bool), sizes)

    def part(self, rows: Array) -> "Recent":
        return Recent(*(column[rows] for column in msgspec.structs.astuple(self)))

    def renumbered(self, places: Array) -> "Recent":
        """The same rows, with wheelset n now at `places[n]`."""
        wheelset, side = np.divmod(self.wheel, len(SIDES))
        wheel = (places[wheelset] * len(SIDES) + side).astype(np.uint16)
        return msgspec.structs.replace(self, wheel=wheel)

    def adding(self, readings: pl.DataFrame, wheelset: Array) -> "Recent":
        """Merge in `readings`, whose rows belong to the wheelsets so numbered."""
        right = (readings["side"] == SIDES[1]).to_numpy()
        added = (
            (wheelset * len(SIDES) + right).astype(np.uint16),
            readings["time"].dt.epoch("s").to_numpy(),
            readings["turned"].to_numpy(),
            readings.select(QUANTITIES).to_numpy().astype(np.float32),
        )
        columns = zip(msgspec.structs.astuple(self), added, strict=True)
        rows = Recent(*map(np.concatenate, columns))._sorted()
        first, last = rows._ends(rows.turned)
        return rows.part((first | last).any(axis=1) | rows.turned)

    def passes(self, wheelsets: int) -> Passes:
        wheelset, side = np.divmod(self.wheel, len(SIDES))
        after_mark = ~self.turned & self._from_mark(wheelset)
        group_slot = np.where(self.turned, _MARK_SLOT, _AFTER_MARK_SLOT * after_mark)
        first, last = self._ends(group_slot)
        row, quantity = np.nonzero(first | last)
        is_second = ~first[row, quantity] & ~self.turned[row]
        slot = self.second // DAY_S * _SLOTS + group_slot
        wanted = np.concatenate([slot[row] + is_second, slot[self.turned]])
        slots, number = np.unique(wanted, return_inverse=True)

        second = slots // _SLOTS * DAY_S
        np.maximum.at(second, number, np.concatenate([self.second[row], self.second[self.turned]]))
        sizes = np.full((len(slots), wheelsets, len(SIDES), len(QUANTITIES)), np.nan)
        values = self.sizes[row, quantity].astype(float).round(3)
        sizes[number[: len(row)], wheelset[row], side[row], quantity] = values
        marked = np.zeros(sizes.shape[:2], bool)
        marked[number[len(row) :], wheelset[self.turned]] = True
        return Passes(second, second // DAY_S, sizes, marked)

    def _sorted(self) -> "Recent":
        """In order, without repeats. At one instant the larger wheel is the one not yet turned."""
        key = ((self.wheel.astype(np.int64) << 40) + self.second) * 2 + self.turned
        order = np.argsort(key, kind="stable")
        alone = np.logical_and(*_run_ends(key[order]))
        tied = order[~alone]
        order[~alone] = tied[np.lexsort((*-self.sizes[tied].T[::-1], key[tied]))]
        sizes = np.nan_to_num(self.sizes[order])
        differs = np.diff(sizes, axis=0, prepend=0).any(axis=1)
        return self.part(order[_run_ends(key[order])[0] | differs])

    def _ends(self, group: Array) -> tuple[Array, Array]:
        """Which sizes [row, quantity] come first, and which last, in their wheel, day and group."""
        key = ((self.wheel.astype(np.int64) << 32) + self.second // DAY_S) * _SLOTS + group
        order = np.argsort(key, kind="stable")
        first, last = np.zeros((2, *self.sizes.shape), bool)
        for quantity, sizes in enumerate(self.sizes.T):
            rows = order[~np.isnan(sizes[order])]
            first[rows, quantity], last[rows, quantity] = _run_ends(key[rows])
        return first, last

    def _from_mark(self, wheelset: Array) -> Array:
        """Which rows come later in the day than the lathe's mark on their wheelset."""
        if not self.turned.any():
            return self.turned
        key = (wheelset.astype(np.int64) << 32) + self.second // DAY_S
        keys, number = np.unique(key, return_inverse=True)
        mark = np.full(len(keys), _NO_MARK)
        np.minimum.at(mark, number[self.turned], self.second[self.turned])
        return np.asarray(self.second > mark[number])


def _run_ends(keys: Array) -> tuple[Array, Array]:
    """Which of `keys` start a run of equal ones, and which end one."""
    starts = np.diff(keys, prepend=keys[:1] - 1) != 0
    return starts, np.roll(starts, -1)
