"""What travels on the topics. All of it is JSON, and samples may also be MessagePack."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Any, Generic, Literal, TypeAlias, TypeVar, cast

import msgspec
import numpy as np
import polars as pl
from msgspec import Meta

from railcast.alerts import RideAlert, WheelAlert
from railcast.common import Array
from railcast.errors import InputError
from railcast.ride.indices import ComfortRow
from railcast.ride.samples import POSITION, Block, Run, channel_dtype
from railcast.wheels.readings import READINGS

FORMAT = 1
MAX_MESSAGE_BYTES = 1_000_000
MAX_CHANNELS = 64
MAX_NAME_LENGTH = 200
READINGS_PER_MESSAGE = 2_000  # at their wordiest, these fit in a message

Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Numbers: TypeAlias = list[float | None] | float | None  # a bare number is a single sample
Cause = Literal[
    "empty",
    "oversized",
    "malformed",
    "unknown_format",
    "no_key",
    "too_many_keys",
    "late",
    "conflicting",
    "reading",
    "engine",
]

V = TypeVar("V")
M = TypeVar("M")


class MessageError(InputError):
    """A message that cannot be accepted."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Message(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


class Samples(Message, Generic[V], frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Consecutive samples of a run, keyed by vehicle. An end marker needs no channels."""

    vehicle: Name
    run: Name
    start: Annotated[int, Meta(ge=0, le=2**48)]  # the index in the run of the first sample
    channels: Annotated[dict[Name, V], Meta(max_length=MAX_CHANNELS)] = {}
    last: bool = False
    line: Name | None = None
    track: Name | None = None
    what_if_kmh: Annotated[float, Meta(gt=0, le=1000)] | None = None

    def __post_init__(self) -> None:
        if POSITION not in self.channels and (self.channels or not self.last):
            raise ValueError(f"samples need a {POSITION} channel")

    @property
    def of_run(self) -> Run:
        return Run(self.vehicle, self.run, self.what_if_kmh)

    def continues(self, other: "Samples[Any]") -> bool:
        """Whether these follow straight on from `other`, and can join it in one block."""
        mine, theirs = self.channels.get(POSITION), other.channels.get(POSITION)
        return (
            not other.last
            and self.start == other.start + _count(POSITION, theirs)
            and (self.run, self.what_if_kmh) == (other.run, other.what_if_kmh)
            and (self.line, self.track) == (other.line, other.track)
            and self.channels.keys() == other.channels.keys()
            and isinstance(mine, bytes) == isinstance(theirs, bytes)
        )


class Predictions(Samples[V], frozen=True, kw_only=True):
    """Predicted accelerations, keyed by vehicle, and encoded as their samples were."""

    model: str


class Reading(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One wheel, measured once."""

    time: datetime
    axle: Name | int
    side: Literal["left", "right"]
    car: Name | int | None = None
    bogie: Name | int | None = None
    diameter_mm: float | None = None
    flange_thickness_mm: float | None = None
    flange_height_mm: float | None = None
    qr_mm: float | None = None
    odometer_km: float | None = None
    turned: bool = False


class Readings(Message, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Readings of one train, keyed by train."""

    train: Name
    readings: Annotated[list[Reading], Meta(min_length=1)]


class Comfort(Message, frozen=True, kw_only=True):
    """Rows of comfort.csv, keyed by vehicle."""

    vehicle: str
    run: str
    what_if_kmh: float | None
    model: str
    rows: list[ComfortRow]


class ForecastRow(msgspec.Struct, frozen=True):
    """A row of forecast.csv."""

    car: str | None
    bogie: str | None
    axle: str
    side: str
    quantity: str
    horizon_days: int
    p10: float | None
    p50: float | None
    p90: float | None


class Forecast(Message, frozen=True, kw_only=True):
    """The forecast for every wheel of a train, keyed by train. The highest revision holds."""

    train: str
    revision: int
    as_of: date  # horizons count from here: the train's newest reading
    model: str
    rows: list[ForecastRow]


class Rejected(Message, frozen=True, kw_only=True):
    """Input that was not accepted, whole, so that it can be mended and sent again."""

    topic: str
    partition: int
    offset: int
    key: str | None
    cause: Cause
    reason: str
    original: bytes


def encode(message: msgspec.Struct) -> bytes:
    return msgspec.json.encode(message)


def encode_samples(run: Run, block: Block, *, binary: bool = True) -> bytes:
    return _encode_block(Samples, run, block, binary)


def encode_predictions(run: Run, block: Block, model: str, *, binary: bool = True) -> bytes:
    return _encode_block(Predictions, run, block, binary, model=model)


def encode_readings(readings: pl.DataFrame) -> list[tuple[str, bytes]]:
    """A table of readings as (train, message), oldest first."""
    by_train = readings.sort("time", maintain_order=True).group_by("train", maintain_order=True)
    return [
        (train, encode(Readings(train=train, readings=[Reading(**row) for row in part.to_dicts()])))
        for (train,), rows in by_train
        for part in rows.select(Reading.__struct_fields__).iter_slices(READINGS_PER_MESSAGE)
    ]


def is_binary(data: bytes) -> bool:
    """A MessagePack map starts with a byte that JSON cannot start with."""
    return data[:1] >= b"\x80"


def decode_samples(data: bytes) -> Samples[Any]:
    decoder: _Decoder[Samples[Any]] = _BINARY_SAMPLES if is_binary(data) else _JSON_SAMPLES
    message = _decode_input(data, decoder)
    if len({_count(name, values) for name, values in message.channels.items()}) > 1:
        raise MessageError("malformed", "the channels differ in length")
    return message


def decode_readings(data: bytes) -> Readings:
    return _decode_input(data, _READINGS)


def decode_predictions(data: bytes) -> Predictions[Any]:
    if is_binary(data):
        return msgspec.msgpack.decode(data, type=Predictions[bytes])
    return msgspec.json.decode(data, type=Predictions[Numbers])


def decode_alert(data: bytes) -> RideAlert | WheelAlert:
    return _decode(data, _ALERTS)


def as_block(messages: Sequence[Samples[Any]]) -> Block:
    """Consecutive messages with the same channels and encoding, as one block."""
    first = messages[0]
    channels = {
        name: _as_array(name, [message.channels[name] for message in messages])
        for name in first.channels
    }
    channels.setdefault(POSITION, np.empty(0))
    if not np.isfinite(channels[POSITION]).all():
        raise MessageError("malformed", f"a {POSITION} is missing or not finite")
    return Block(first.start, channels, first.line, first.track, messages[-1].last)


def as_table(messages: Sequence[Readings]) -> pl.DataFrame:
    """The readings of `messages`, in the engine's columns."""
    rows = [
        msgspec.structs.asdict(reading) | {"train": message.train, "time": _utc(reading.time)}
        for message in messages
        for reading in message.readings
    ]
    return pl.DataFrame(rows, schema=READINGS)


_BINARY_SAMPLES = msgspec.msgpack.Decoder(Samples[bytes])
_JSON_SAMPLES = msgspec.json.Decoder(Samples[Numbers])
_READINGS = msgspec.json.Decoder(Readings)
_ALERTS = msgspec.json.Decoder(RideAlert | WheelAlert)

_Decoder: TypeAlias = "msgspec.json.Decoder[M] | msgspec.msgpack.Decoder[M]"


def _decode_input(data: bytes, decoder: "_Decoder[M]") -> M:
    if len(data) > MAX_MESSAGE_BYTES:
        raise MessageError("oversized", f"{len(data)} bytes, over {MAX_MESSAGE_BYTES}")
    return _decode(data, decoder)


def _decode(data: bytes, decoder: "_Decoder[M]") -> M:
    if not data:
        raise MessageError("empty", "the message is empty")
    try:
        message: Any = decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        message = _header(data, decoder)  # a later format need not have this one's shape
        if message.format == FORMAT:
            raise MessageError("malformed", str(error)) from error
    if message.format != FORMAT:
        raise MessageError("unknown_format", f"format {message.format}, where {FORMAT} is known")
    return message  # type: ignore[no-any-return]


def _header(data: bytes, decoder: "_Decoder[Any]") -> Message:
    try:
        return cast(Message, type(decoder)(Message).decode(data))
    except (ValueError, RecursionError):
        return Message()


def _encode_block(
    kind: type[Samples[Any]], run: Run, block: Block, binary: bool, **extra: Any
) -> bytes:
    channels = {
        name: values.astype(channel_dtype(name), copy=False).tobytes()
        if binary
        else values.tolist()  # NaN is written as null
        for name, values in block.channels.items()
    }
    message = kind(
        vehicle=run.vehicle,
        run=run.name,
        what_if_kmh=run.what_if_kmh,
        start=block.start,
        channels=channels,
        line=block.line,
        track=block.track,
        last=block.last,
        **extra,
    )
    return msgspec.msgpack.encode(message) if binary else encode(message)


def _count(name: str, values: object) -> int:
    if not isinstance(values, bytes):
        return len(values) if isinstance(values, list) else 1
    count, spare = divmod(len(values), channel_dtype(name).itemsize)
    if spare:
        raise MessageError("malformed", f"{name} is not a whole number of samples")
    return count


def _as_array(name: str, parts: list[Any]) -> Array:
    if isinstance(parts[0], bytes):
        return np.frombuffer(b"".join(parts), channel_dtype(name))
    values = [value for part in parts for value in (part if isinstance(part, list) else [part])]
    with np.errstate(over="ignore"):  # too large for float32 is infinite
        return np.array(values, channel_dtype(name))


def _utc(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
