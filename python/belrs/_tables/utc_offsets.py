"""A time zone as a table of UTC offsets, so that a model needs no time zone database."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Hashable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

#: From 1970 to 2100 in weeks. No zone changes its offset twice within one.
_PROBE_TIMES = range(0, 4_102_444_800, 7 * 86_400)


class UtcOffsets(NamedTuple):
    #: Local time minus UTC in seconds: before the first of `transitions`, and from each.
    offsets: tuple[int, ...] = (0,)
    #: Ascending, in seconds from 1970 UTC.
    transitions: tuple[int, ...] = ()


def tabulate_offsets(zone: dt.tzinfo | str) -> UtcOffsets:
    """`zone` may be an IANA name, or an offset such as "+05:30"."""
    if not isinstance(zone, str):
        # The zones of dateutil are not hashable.
        return (_probe_offsets if isinstance(zone, Hashable) else _probe_offsets.__wrapped__)(zone)
    is_fixed = zone.startswith(("+", "-"))
    return _probe_offsets(dt.datetime.strptime(zone, "%z").tzinfo if is_fixed else ZoneInfo(zone))


@lru_cache(maxsize=16)
def _probe_offsets(zone: dt.tzinfo) -> UtcOffsets:
    def get_offset(time: int) -> int:
        return int(
            (dt.datetime.fromtimestamp(time, zone).utcoffset() or dt.timedelta()).total_seconds()
        )

    def find_transition(start: int, end: int) -> int:
        offset = get_offset(start)
        return start + bisect_left(range(start, end), True, key=lambda t: get_offset(t) != offset)

    probes = pairwise(zip(_PROBE_TIMES, map(get_offset, _PROBE_TIMES), strict=True))
    times = [find_transition(start, end) for (start, old), (end, new) in probes if old != new]
    return UtcOffsets(tuple(map(get_offset, [0, *times])), tuple(times))
