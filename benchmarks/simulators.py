"""What the simulators cost, and how much of a simulated ride no model can predict."""

from benchmarks.harness import figure, timed
from railcast.ride.samples import BODY, SPEED
from railcast_training.ride.scores import score
from railcast_training.simulate.fleet import Conditions, simulate_fleet
from railcast_training.simulate.run import add_noise, run_coach, simulate_run
from railcast_training.simulate.track import simulate_track

BANDS_KMH = ((40, 80), (80, 160), (160, 250), (250, 350))
KM = 30


def noise_floor(speed_kmh: tuple[float, float]) -> None:
    """The accelerometers' noise alone; then the coach itself as a model, on the measured rails."""
    true = run_coach(simulate_track(KM, seed=0, speed_kmh=speed_kmh))
    recorded = add_noise(true, seed=0)
    replayed = run_coach(recorded.with_columns(*true.select(SPEED, "cant_mm", "curvature_per_km")))
    for axis, name in BODY.items():
        for cause, run in (("accelerometer", true), ("accelerometer and rail", replayed)):
            nrmse = score(run[name].to_numpy(), recorded[name].to_numpy()).nrmse
            figure(f"{speed_kmh[0]}-{speed_kmh[1]} km/h, {axis}, {cause} noise", nrmse, "NRMSE")


def main() -> None:
    for band in BANDS_KMH:
        noise_floor(band)
    figure("a run of 100 km", timed(lambda: simulate_run(100, seed=0), repeats=1)[0], "s")
    large = Conditions(trains=209, cars=6, years=5)
    figure("10,032 wheels for five years", timed(lambda: simulate_fleet(large, seed=0), 1)[0], "s")


if __name__ == "__main__":
    main()
