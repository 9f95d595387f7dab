"""A script for each measured figure in the manual: `python -m benchmarks.<topic>`."""

import os

# Every figure is for one core. Libraries read these as they load, so they are set first.
for _pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ.setdefault(_pool, "1")
