"""Time zones. A naive time counts as UTC, so it cannot be mixed with local times."""

import datetime as dt
from typing import Any, Literal

type ZoneKind = Literal["none", "utc", "local"]

_UTC_NAMES = frozenset({"UTC", "ETC/UTC", "GMT", "ETC/GMT", "Z", "+00:00", "-00:00", "+0000"})


def classify_zone(zone: dt.tzinfo | str | None) -> ZoneKind:
    if zone is None:
        return "none"
    if isinstance(zone, str):
        return "utc" if zone.upper() in _UTC_NAMES else "local"
    return "utc" if zone.utcoffset(None) == dt.timedelta() else "local"


def get_zone(value: Any) -> ZoneKind:
    return classify_zone(getattr(value, "tzinfo", None))


def merge_zones(zones: set[ZoneKind]) -> ZoneKind | None:
    if zones >= {"none", "local"}:
        raise ValueError("mixes times with a zone and times without one; give them all a zone")
    return min(zones, key=["local", "none", "utc"].index, default=None)


def check_zone(fitted: ZoneKind | None, actual: ZoneKind | None) -> None:
    if fitted == "local" and actual == "none":
        raise ValueError(
            "had a time zone in training, and has none here; give it its zone (dt.tz_localize)"
        )
    if fitted == "none" and actual == "local":
        raise ValueError(
            "had no time zone in training, and has one here; convert it to the training data's "
            "zone and drop the zone (dt.tz_convert, then dt.tz_localize(None))"
        )
