"""`diff --base` loads only the clusters that may read a changed file, and misses none."""

import random

import pytest

from reconciler.candidate import candidates_at
from reconciler.plan import compare
from tests.support.planning import fleet_in

APPLICATION = """
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: slurm}
spec:
  sources:
    - {chart: slurm, helm: {valueFiles: [$values/shared/argo.yaml]}}
"""
# Each cluster has one way to the files that are edited.
SPECS = {
    "own": "",
    "base": "extends: ../../bases/a",
    "nested": "extends: [../../bases/b]",
    "sibling": "extends:\n  - ../own",
    "inner": "extends: sub",
    "values": 'values: ["../../shared/my values.yaml"]',
    "escaped": 'extraConf: "\\x2e./\\x2e./shared/x.conf"',
    "aliased": "trial: &t ../../shared/job.sh\nsmoke: *t",
    "linked": "",
    "chained": "",
    "current": "extends: ../../bases/current",
    "argo": "",
    "untouched": "",
}
LINKS = {
    "clusters/linked/extra.conf": "../../shared/x.conf",
    "clusters/chained/extra.conf": "../linked/extra.conf",
    "clusters/whole": "../elsewhere/whole",
    "bases/current": "a",
}
EDITS = {
    "clusters/own/extra.conf": "KillWait={}\n",
    "bases/a/extra.conf": "MinJobAge={}\n",
    "bases/a/files/x.txt": "{}\n",
    "bases/c/extra.conf": "MaxArraySize={}\n",
    "elsewhere/whole/extra.conf": "KillWait={}\n",
    "shared/my values.yaml": "slurmConfig:\n  KillWait: {}\n",
    "shared/argo.yaml": "slurmConfig:\n  KillWait: {}\n",
    "shared/x.conf": "KillWait={}\n",
    "shared/job.sh": "#!/bin/sh\nsleep {}\n",
}


@pytest.fixture
def fleet(tmp_path):
    files = {f"clusters/{name}/cluster.yaml": f"{text}\n" for name, text in SPECS.items()}
    files |= {path: text.format(100) for path, text in EDITS.items()}
    files |= {
        "bases/b/cluster.yaml": "extends: ../c\n",
        # Its path starts at the link, and not at this folder.
        "elsewhere/whole/cluster.yaml": "extends: ../own\n",
        "clusters/inner/sub/cluster.yaml": "extends: ../../../bases/c\n",
        "clusters/argo/values.yaml": APPLICATION,
    }
    made = fleet_in(tmp_path, files)
    for name, target in LINKS.items():
        made.link(name, target)
    made.commit()
    return made


def loaded_in_full(fleet):
    accepted = (each.accepted() for each in candidates_at(fleet.work))
    return {
        spec.name: (spec.trial, {name: file.text for name, file in rendered.files.items()})
        for spec, rendered in accepted
    }


def test_the_plan_has_just_the_clusters_that_loading_them_all_finds_changed(fleet):
    chance, before, seen = random.Random(16), loaded_in_full(fleet), set()
    for number, path in enumerate(chance.sample([*EDITS, "link"], len(EDITS) + 1), 101):
        if path == "link":
            fleet.link("bases/current", "b")
        for each in {path, *chance.sample([*EDITS], chance.randrange(2))} - {"link"}:
            fleet.write({each: EDITS[each].format(number)})
        if chance.random() < 0.5:
            fleet.git("add", "--all")
        after = loaded_in_full(fleet)
        changed = {name for name in after if after[name] != before[name]}
        assert fleet.diffs().keys() == changed, path
        fleet.commit()
        before, seen = after, seen | changed
    assert before.keys() - seen == {"untouched"}


def test_no_other_cluster_is_loaded(fleet, monkeypatch):
    loaded, load = [], compare.candidate_in
    monkeypatch.setattr(
        compare, "candidate_in", lambda tree, folder: loaded.append(folder) or load(tree, folder)
    )
    fleet.plan({"clusters/untouched/extra.conf": "KillWait=1\n"})
    # An Application's files are known only by loading it.
    assert loaded == ["clusters/argo", "clusters/untouched"]


def test_deleting_what_a_link_leads_to_deletes_its_cluster(fleet):
    fleet.git("rm", "-r", "elsewhere")
    assert {name: each.event for name, each in fleet.diffs().items()} == {"whole": "deleted"}


def test_links_in_a_circle_and_endless_nesting_come_to_an_end(tmp_path):
    files = {"clusters/a/cluster.yaml": "extends: [x, y]\n", "clusters/b/cluster.yaml": "[" * 1_000_000}
    fleet = fleet_in(tmp_path, files)
    for name in "xy":
        fleet.link(f"clusters/a/{name}", ".")
    fleet.commit()
    assert "b" not in fleet.diffs({"README.md": ""})
