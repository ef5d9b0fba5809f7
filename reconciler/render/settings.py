"""`Key=value` pairs made from values, in which a user's text can never become a second directive."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from reconciler.findings import Finding, Origin, error
from reconciler.slurm.conf import REPEATABLE
from reconciler.spec.value import Value

_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_QUOTED = re.compile(r'"([^"]*)"')


@dataclass(frozen=True, slots=True)
class Setting:
    key: str
    # What Slurm should end up with: not yet quoted or escaped. Empty for a key that the user removed.
    value: str
    origin: Origin | None = None

    @property
    def name(self) -> str:
        """Slurm ignores the case of keys."""
        return self.key.lower()

    @property
    def word(self) -> str:
        """As `slurmd --conf` takes it. A file needs `conf_line` too."""
        return f'{self.key}="{self.value}"' if " " in self.value else f"{self.key}={self.value}"


def conf_line(*settings: Setting) -> str:
    """One line of a Slurm file. Unescaped, `#` would start a comment and `\\` could swallow the next line."""
    return re.sub(r"[\\#]", r"\\\g<0>", " ".join(setting.word for setting in settings))


def text_of(value: Value) -> str:
    """As typed, with a list's elements joined by commas."""
    if isinstance(value.data, list):
        return ",".join(filter(None, map(text_of, value.data)))
    return "" if value.is_null else value.text.strip(" \n")


def settings_in(section: Value, findings: list[Finding]) -> list[Setting]:
    """A map's entries. One that can't be written safely is left out, with an error."""
    settings = []
    for key, value in section.entries.items():
        # Slurm takes one Prolog a line, and would read a comma as part of the path.
        apart = value.elements if key.lower() in REPEATABLE else []
        for part in apart or [value]:
            if setting := setting_of(key, part, findings):
                settings.append(setting)
    return settings


def setting_of(key: str, value: Value, findings: list[Finding], *, prose: bool = False) -> Setting | None:
    """`prose` is for free text, in which what looks like a list or a second key is meant as it stands."""
    text = text_of(value)
    if quoted := _QUOTED.fullmatch(text):
        text, prose = quoted[1], True
    problem = _problem(key, value, text, prose)
    if problem and value.origin:
        findings.append(error("unsafe-value", value.origin, *problem))
    return None if problem else Setting(key, text, value.origin)


def has_control_character(text: str) -> bool:
    return bool(_CONTROL.search(text))


def _problem(key: str, value: Value, text: str, prose: bool) -> tuple[str, str] | None:
    # The value is never quoted back, since it may be a password.
    if not _KEY.fullmatch(key):
        return f"{key!r} can't be the name of a Slurm setting.", "Write the name alone, as in `KillWait: 30`."
    if isinstance(value.data, dict) or any(isinstance(part.data, dict | list) for part in value.elements):
        return f"{key} is nested, which Slurm has no way to say.", "Write text, or a list of texts."
    if has_control_character(text):
        return f"{key} holds a line break or another control character.", "Keep the value on one line."
    if text.startswith('"') or ('"' in text and " " in text):
        return f"{key} holds a double quote that Slurm can't read there.", "Remove the quote."
    if not prose and (second := re.search(r" ([A-Za-z]\w*) ?=", text)):
        return (
            f"The value of {key} runs on into a second setting, {second[1]}.",
            "Give each a key of its own.",
        )
    if not prose and (", " in text or " ," in text):
        return f"{key} has a space beside a comma, where Slurm's lists allow none.", "Remove the space."
    return None


def layered(*layers: Iterable[Setting]) -> list[Setting]:
    """Later layers replace earlier ones by key, in any letter case, and an empty value removes the key.

    Within a layer, the user's spelling of a key replaces a default's. A key keeps its first place.
    """
    merged: dict[str, list[Setting]] = {}
    for layer in layers:
        grouped: dict[str, list[Setting]] = {}
        for setting in layer:
            grouped.setdefault(setting.name, []).append(setting)
        for name, group in grouped.items():
            chosen = [setting for setting in group if setting.origin] or group
            merged[name] = chosen if name in REPEATABLE else chosen[-1:]
    return [setting for group in merged.values() for setting in group if setting.value]


def find(settings: Iterable[Setting], key: str) -> Setting | None:
    """The last setting of this key, which is the one that Slurm uses."""
    return {setting.name: setting for setting in settings}.get(key.lower())


def value_of(settings: Iterable[Setting], key: str) -> str:
    setting = find(settings, key)
    return setting.value if setting else ""


def in_order(settings: Iterable[Setting]) -> list[Setting]:
    """By key, so that moving a key in a values file changes nothing in Slurm."""
    return sorted(settings, key=lambda setting: setting.name)
