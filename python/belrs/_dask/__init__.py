"""Dask collections. `blocks` pairs each partition with its targets, weights and groups, for
`training` and for the `output` of a fitted model."""

from .._extras import require

require("dask.array", "dask")

from .blocks import check_order  # noqa: E402
from .output import compute_aligned_predictions, compute_lazy_output  # noqa: E402
from .training import count_partition_bins, prepare_partitions  # noqa: E402

__all__ = [
    "check_order",
    "compute_aligned_predictions",
    "compute_lazy_output",
    "count_partition_bins",
    "prepare_partitions",
]
