"""`windows`: the times at which a cluster's pods may be restarted or rolled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from reconciler.findings import Finding, Origin, Refusal, did_you_mean, error
from reconciler.spec.value import Value

MAX_WINDOWS = 100
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_KEYS = ("days", "from", "to", "zone")
_EXAMPLE = 'Write it as {days: [sat, sun], from: "02:00", to: "06:00", zone: Europe/Berlin}.'
_DAY_MINUTES = 24 * 60


@dataclass(frozen=True)
class Window:
    # The days on which it opens, with 0 for Monday.
    days: tuple[int, ...]
    # Minutes after that day's midnight, by the clock on the wall. It may close on the next day.
    opens: int
    closes: int
    zone: str

    def spans(self, now: float) -> Iterator[tuple[datetime, datetime]]:
        """Those that have not ended. Two weeks, since a change to summer time may skip one."""
        today = datetime.fromtimestamp(now, ZoneInfo(self.zone)).replace(
            hour=0, minute=0, second=0, microsecond=0, fold=0
        )
        for day in (today + timedelta(days=ahead) for ahead in range(-1, 15)):
            start, end = (day + timedelta(minutes=each) for each in (self.opens, self.closes))
            if day.weekday() in self.days and end.timestamp() > max(now, start.timestamp()):
                yield start, end


def next_opening(windows: Sequence[Window], now: float) -> datetime | None:
    """In its window's own zone. None if one is open now, or there are none."""
    starts = (start for window in windows for start, _ in window.spans(now))
    first = min(starts, key=datetime.timestamp, default=None)
    return (
        datetime.fromtimestamp(first.timestamp(), first.tzinfo) if first and first.timestamp() > now else None
    )


def as_local(moment: datetime) -> str:
    return f"{_DAYS[moment.weekday()].title()} {moment:%Y-%m-%d %H:%M} {moment.tzinfo}"


def read_windows(listed: Value, fallback: Origin) -> tuple[tuple[Window, ...], list[Finding]]:
    if len(listed.elements) > MAX_WINDOWS:
        message = f"A cluster may have at most {MAX_WINDOWS} windows."
        return (), [error("too-large", listed.origin or fallback, message, "Join some of them.")]
    windows, findings = [], []
    for entry in (each for each in listed.elements if isinstance(each.data, dict)):
        try:
            windows.append(_window(entry, entry.origin or fallback))
        except Refusal as refusal:
            findings += refusal.findings
    return tuple(windows), findings


def _window(entry: Value, at: Origin) -> Window:
    # A mistyped `days` would otherwise open every day.
    for key in entry.entries.keys() - _KEYS:
        raise _bad(entry.get(key), at, f"A window has no key {key[:40]}.", did_you_mean(key, _KEYS, _EXAMPLE))
    opens, closes = (_minutes(entry.get(key), key, at) for key in ("from", "to"))
    if opens in (closes, _DAY_MINUTES):
        raise _bad(entry.get("to"), at, "This window has no length.", 'A whole day is "00:00" to "24:00".')
    named = entry.get("days").elements or [entry.get("days")] * ("days" in entry.entries)
    days = {day for name in named for day in _days(name, at)}
    closes += _DAY_MINUTES * (closes < opens)
    return Window(tuple(sorted(days or range(7))), opens, closes, _zone(entry.get("zone"), at))


def _minutes(time: Value, key: str, at: Origin) -> int:
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", time.text):
        raise _bad(time, at, f'A window needs `{key}`, as a time from "00:00" to "24:00".', _EXAMPLE)
    hours, minutes = time.text.split(":")
    return int(hours) * 60 + int(minutes)


def _days(name: Value, at: Origin) -> list[int]:
    ends = [
        next((number for number, day in enumerate(_DAYS) if len(end) > 2 and day.startswith(end)), -1)
        for end in name.text.lower().split("-")
    ]
    if len(ends) > 2 or -1 in ends:
        fix = "Write days as in [mon, wed] or [mon-fri], or leave `days` out for every day."
        raise _bad(name, at, f"{name.text[:40]!r} is not a day of the week.", fix)
    return [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]


def _zone(zone: Value, at: Origin) -> str:
    name = "UTC" if zone.is_null else zone.text
    try:
        # That one is whatever the daemon's machine is set to.
        if name != "localtime":
            return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        pass
    fix = did_you_mean(name.title(), available_timezones(), "Give a name such as Europe/Berlin or UTC.")
    raise _bad(zone, at, f"{name[:60]!r} is not a time zone.", fix)


def _bad(value: Value, at: Origin, message: str, fix: str) -> Refusal:
    return Refusal(error("bad-window", value.origin or at, message, fix))
