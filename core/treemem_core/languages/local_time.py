"""Puts the moment of a turn in its speaker's time zone, which decides what day "tomorrow" is."""

from datetime import UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from zoneinfo import ZoneInfo


def said_at(at: datetime, utc_offset: int | None, timezone: str | None) -> datetime:
    """Returns a moment as the speaker's clock showed it.

    Args:
        at: The moment, in any zone.
        utc_offset: The offset that the writer gave with the moment, in minutes east of UTC. It comes first.
        timezone: The IANA name in the space's policy. With neither, the zone is UTC.
    """
    zone: tzinfo = ZoneInfo(timezone) if timezone else UTC
    try:
        local = at.astimezone(zone)
        # Where the two agree the named zone is kept, since it knows when the clocks change.
        if utc_offset is None or local.utcoffset() == timedelta(minutes=utc_offset):
            return local
        return at.astimezone(fixed_zone(timedelta(minutes=utc_offset)))
    except OverflowError:  # the first or last day that a datetime can hold
        return at
