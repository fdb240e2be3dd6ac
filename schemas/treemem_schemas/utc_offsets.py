"""Finds the zone in which a writer gave a time, which converting the time to UTC would lose."""

from datetime import datetime, timedelta


def utc_offset_of(time: datetime | str | None) -> int | None:
    """Returns a valid time's offset in whole minutes east of UTC, or None if there is no time or no zone."""
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    offset = moment.utcoffset() if moment else None
    return None if offset is None else int(offset / timedelta(minutes=1))
