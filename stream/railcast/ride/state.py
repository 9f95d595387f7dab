"""All that the ride engine remembers of a run. None of it grows with the run."""

import msgspec

from railcast.ride.advice import AdviceState
from railcast.ride.alerting import Passage
from railcast.ride.intake import Intake
from railcast.ride.lanes import Lane, Past
from railcast.ride.prediction import Predictor
from railcast.ride.samples import Block, Run
from railcast.ride.spells import Spell

STATE_FORMAT = 1


class Leg(msgspec.Struct, frozen=True):
    """The stretch of unbroken track that the vehicle is on."""

    passage: Passage
    start_m: float
    trail: Block  # the latest raw samples: enough to warm up another model
    reported: int  # the index of the first sample whose prediction is not yet out
    predictor: Predictor | None = None
    lanes: list[Lane] = msgspec.field(default_factory=list)
    faults: list[Spell] = msgspec.field(default_factory=list)  # open


class RideState(msgspec.Struct, frozen=True, kw_only=True):
    """Once the run has ended this is a stub, which still tells repeats."""

    format: int = STATE_FORMAT
    run: Run
    ended: bool = False
    intake: Intake = msgspec.field(default_factory=Intake)
    passed_m: tuple[float, float] | None = None  # the chainage covered by finished legs
    leg: Leg | None = None
    past: Past = msgspec.field(default_factory=Past)
    advice: AdviceState = msgspec.field(default_factory=AdviceState)

    @property
    def received(self) -> int:
        """The index of the next sample."""
        return self.intake.received
