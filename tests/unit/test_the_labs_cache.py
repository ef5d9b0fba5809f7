import os
from contextlib import suppress

from conformance.lab.cache import cached, fingerprint


def test_a_new_build_removes_only_its_kinds_unfinished_and_long_unused_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def made(name, version, build=lambda folder: None):
        return cached(name, fingerprint(version), build)

    unused, reused, other = made("disk", "unused"), made("disk", "reused"), made("disk-tools", "unused")
    for folder in (unused, reused, other):
        os.utime(f"{folder}.complete", (0, 0))
    assert made("disk", "reused", None) == reused
    with suppress(ZeroDivisionError):
        made("disk", "cut short", lambda folder: 1 / 0)

    new = made("disk", "new")

    assert {each for each in new.parent.iterdir() if each.is_dir()} == {reused, other, new}
