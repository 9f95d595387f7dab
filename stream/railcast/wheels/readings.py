"""What a depot measures: the table of wheel readings that files and Kafka both become."""

import polars as pl

QUANTITIES = ("diameter_mm", "flange_thickness_mm", "flange_height_mm", "qr_mm")
WHEEL = ("train", "car", "bogie", "axle", "side")

READINGS = pl.Schema(
    {
        "time": pl.Datetime("us"),  # UTC where the source gave a zone, else as written
        "train": pl.String(),
        "car": pl.String(),  # null where unknown, as is the bogie
        "bogie": pl.String(),
        "axle": pl.String(),  # as the user wrote it
        "side": pl.String(),  # "left" or "right"
        **dict.fromkeys(QUANTITIES, pl.Float64()),  # null where not measured
        "odometer_km": pl.Float64(),
        # The lathe turned the wheel at this time. Any sizes in the row are those after the cut,
        # and follow a reading with the same time.
        "turned": pl.Boolean(),
    }
)

# No railway wheel, however worn, is outside these. A value that is has been mistyped or misread.
PLAUSIBLE_MM = {
    "diameter_mm": (250.0, 2200.0),
    "flange_thickness_mm": (12.0, 45.0),
    "flange_height_mm": (18.0, 50.0),
    "qr_mm": (0.3, 25.0),
}
