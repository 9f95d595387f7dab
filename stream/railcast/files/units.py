"""The units that exports use, and how people spell them."""

import math
import re
import unicodedata

G_MS2 = 9.80665

# Within each kind, every unit's size.
_KINDS = (
    {"mm": 1, "m": 1e3, "km": 1e6, "in": 25.4, "cm": 10, "ft": 304.8, "yd": 914.4, "mi": 1609344},
    {"km/h": 1, "mph": 1.609344, "m/s": 3.6},
    {"m/s²": 1, "g": G_MS2, "mg": G_MS2 / 1e3, "cm/s²": 0.01, "mm/s²": 1e-3, "ft/s²": 0.3048},
    # A degree of curve is the angle that a 100 ft chord subtends.
    {"1/km": 1, "1/m": 1e3, "deg/100ft": math.radians(1) / 0.03048},
)
_SPELLINGS = {
    "mm": "millimetres millimeters 毫米",
    "m": "metre metres meter meters 米 km+m",
    "km": "kilometre kilometres kilometer kilometers 公里 千米",
    "in": 'inch inches "',
    "ft": "foot feet",
    "yd": "yard yards",
    "mi": "mile miles",
    "km/h": "kmh kph kmph km/hr kmperh",
    "mph": "mi/h",
    "m/s": "ms mps m/sec ms-1",
    "m/s²": "ms2 mps2 ms-2 m/s/s m/sec2",
    "cm/s²": "gal",
    "1/km": "perkm km-1 /km rad/km",
    "1/m": "perm m-1 /m rad/m",
}


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    return re.sub(r"[\s_^*·.()\[\]]", "", text)


_UNITS = {
    _plain(spelling): unit
    for kind in _KINDS
    for unit in kind
    for spelling in (unit, *_SPELLINGS.get(unit, "").split())
}


def parse_unit(text: str) -> str | None:
    """The usual symbol of the unit that `text` spells, if it spells one."""
    return _UNITS.get(_plain(text))


def units_like(unit: str | None) -> dict[str, float]:
    """Every unit that converts to `unit`, and the factor that does it."""
    for kind in _KINDS:
        if unit in kind:
            return {other: size / kind[unit] for other, size in kind.items()}
    return {}
