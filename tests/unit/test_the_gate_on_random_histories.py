"""Commits, failures, restarts and clock changes at random, against a count of the test's own."""

import os
import random
from collections import defaultdict

import pytest

from reconciler.state import requests
from tests.support.rollout import World

SOAK = 40
UPSTREAMS = {"staging": [], "east": ["staging"], "west": ["staging", "east"]}
KEYS = ("A", "B", "C", "files/p", "files/q")
FAULTS = ("bad", "smoky")


class History:
    def __init__(self, monkeypatch, seed):
        self.random = random.Random(seed)
        # By folder, and then by key. Every value is used once, and so names its change.
        self.specs = {"base": dict.fromkeys(KEYS, "first"), **{f"clusters/{name}": {} for name in UPSTREAMS}}
        self.count, self.typo, self.earlier = 0, "", []
        # By cluster: the values that were meant for it. By cluster and value: seconds of unbroken health,
        # with it and since it first ran, at the most.
        self.meant, self.approved = defaultdict(set), set()
        self.with_it, self.since_it, self.longest = defaultdict(float), {}, defaultdict(lambda: (0, 0))
        settings = {
            f"clusters/{name}/cluster.yaml": f"extends: ../../base\nafter: {after}\n"
            + (f"soak: {SOAK}s\n" if after else "smoke: s.sh\n")
            for name, after in UPSTREAMS.items()
        }
        self.world = World(
            monkeypatch, {**settings, "clusters/staging/s.sh": "#!/bin/sh", **self.files()}, self.written
        )
        self.world.queue_seconds = self.random.choice([0, 1, SOAK / 3])
        self.wait(3 * SOAK)

    def files(self):
        files = {f"{folder}/{key}": spec.get(key) for folder, spec in self.specs.items() for key in KEYS[3:]}
        for folder, spec in self.specs.items():
            lines = [f"{key}={value}\n" for key, value in spec.items() if key not in KEYS[3:]]
            files[f"{folder}/extra.conf"] = "".join(lines) + self.typo * (folder == "base")
        return files

    def spec_of(self, name):
        return self.specs["base"] | self.specs[f"clusters/{name}"]

    def value(self, kind="good"):
        self.count += 1
        return f"{kind}{self.count}"

    def commit(self, **options):
        for name in UPSTREAMS:
            self.meant[name] |= {*self.spec_of(name).values()} - {"first"}
        return self.world.commit(self.files(), **options)

    def wait(self, seconds):
        self.world.wait(seconds, self.passing)

    def passing(self, seconds):
        for name, cluster in self.world.clusters.items():
            running = {(name, value) for value in cluster.values.values()}
            for each in running | {each for each in self.since_it if each[0] == name}:
                self.with_it[each] = (self.with_it[each] + seconds) * (cluster.is_well and each in running)
                self.since_it[each] = (self.since_it.get(each, 0) + seconds) * cluster.is_well
                self.longest[each] = tuple(
                    map(max, self.longest[each], (self.with_it[each], self.since_it[each]))
                )

    def written(self, cluster, values):
        ran = {value for each in cluster.writes for value in each.values()}
        for value in {*values.values()} - ran - self.approved:
            for upstream in (each for each in UPSTREAMS[cluster.name] if value in self.meant[each]):
                assert not value.startswith(FAULTS), f"{value} has reached {cluster.name}"
                with_it, since_it = self.longest[upstream, value]
                is_replaced = value not in self.spec_of(upstream).values()
                assert (since_it if is_replaced else with_it) >= SOAK - 0.01, (value, upstream, cluster.name)

    def change_the_base(self, kind="good"):
        self.earlier.append(dict(self.specs["base"]))
        for key in self.random.sample(KEYS, self.random.choice([1, 1, 2])):
            self.specs["base"][key] = self.value(kind)
        self.commit(is_pushed=self.random.random() < 0.85)

    def break_the_base(self):
        self.change_the_base(self.random.choice(FAULTS))

    def revert(self):
        if self.earlier:
            self.specs["base"] = self.earlier.pop()
            self.commit()

    def mistype(self):
        self.typo = "" if self.typo else "oops\n"
        self.commit()

    def mend_only_staging(self):
        for key, value in self.spec_of("staging").items():
            if value.startswith(FAULTS):
                self.specs["clusters/staging"][key] = self.value()
        self.commit()
        # What staging does not get is not for it to prove.
        self.specs["clusters/staging"].clear()

    def try_on_staging_first(self):
        key, value = self.random.choice(KEYS), self.value(self.random.choice(["good", *FAULTS]))
        self.specs["clusters/staging"][key] = value
        self.commit()
        self.wait(self.random.choice([0, 5]))
        self.specs["base"][key] = self.specs["clusters/staging"].pop(key)
        self.commit()

    def break_stagings_own_file(self):
        path = "clusters/staging/cluster.yaml"
        whole = self.world.files[path]
        self.world.commit({path: "extends: ["})
        self.random.choice([self.change_the_base, self.break_the_base, self.restart])()
        self.wait(self.random.choice([0, 2 * SOAK]))
        self.world.commit({path: whole})

    def fix_one_cluster(self):
        self.commit()
        name = self.random.choice(["east", "west"])
        value = self.specs[f"clusters/{name}"]["Own"] = self.value()
        position = self.world[name].record.rollout.position
        was_free = self.world[name].values.get("Own") == self.last_own.get(name) and not self.typo
        self.last_own[name] = value
        self.commit()
        if was_free and (position is None or position.is_reached) and not self.approved:
            assert self.world[name].values["Own"] == value

    def rewrite(self):
        self.commit()
        # Such a history no longer says that these were ever staging's too.
        for name in UPSTREAMS:
            self.meant[name] &= {*self.spec_of(name).values()}
        self.commit(rewrites=True)

    def approve(self):
        name = self.random.choice(["east", "west"])
        if self.world[name].status.gate and self.random.random() < 0.3:
            revision = self.commit()
            self.approved |= {*self.spec_of(name).values()}
            self.world.ask(name, requests.LET_BY, revision)

    def restart(self):
        away = self.random.choice([0, 5, 1000])
        self.passing(away)
        self.world.now += away
        self.world.restart()

    def set_the_clock(self):
        self.world.clock_error += self.random.choice([-1, 1]) * self.random.choice([60, 3600, 86400])

    def fall_ill(self):
        name = self.random.choice(["staging", "east"])
        for is_well in (False, True):
            self.world[name].is_well = is_well
            self.passing(0)
            self.world.look(name)
            self.wait(self.random.uniform(0, SOAK) * (not is_well))

    def suspend(self):
        self.world.ask("staging", requests.SUSPENDED)
        self.wait(self.random.uniform(0, SOAK))
        self.world.ask("staging", requests.SUSPENDED, "false")

    def play(self):
        self.last_own = {}
        events = [
            *[self.change_the_base] * 5,
            *[self.break_the_base, self.revert, self.fix_one_cluster, self.restart] * 2,
            *[self.mistype, self.mend_only_staging, self.rewrite, self.approve],
            *[self.try_on_staging_first, self.break_stagings_own_file],
            *[self.set_the_clock, self.fall_ill, self.suspend],
        ]
        for _ in range(16):
            self.random.choice(events)()
            self.wait(self.random.choice([0, 1, SOAK / 4, SOAK / 2, SOAK * 1.2]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SLURMCD_GATE_SEEDS", "25"))))
def test_nothing_unproven_gets_through_and_all_end_on_the_last_good_commit(monkeypatch, seed):
    history = History(monkeypatch, seed)
    history.play()

    history.typo = ""
    history.specs["base"] = {key: history.value() for key in KEYS}
    history.commit()
    last_good = {name: history.spec_of(name) for name in UPSTREAMS}
    history.wait(history.random.choice([SOAK / 2, SOAK]))
    # A fault that stays Live must leave the good values be, or they would never have had their soak.
    history.specs["base"] |= history.random.choice([{"A": "bad"}, {"D": "bad"}, {"D": "smoky"}, {}])
    history.random.choice([history.commit, history.commit, history.mistype, history.restart])()
    history.wait(6 * SOAK)

    for name in ("east", "west"):
        running = history.world[name].values
        assert running == {key.removeprefix("files/"): value for key, value in last_good[name].items()}
