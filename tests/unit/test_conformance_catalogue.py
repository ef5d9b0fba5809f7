"""The rules that every conformance check keeps to."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import yaml

from conformance.suite.catalogue import as_markdown, catalogue, selected
from conformance.suite.profiles import Safeguard, profile_for
from reconciler.findings import Trouble
from reconciler.slurm.keys import RELEASES

CHECKS = catalogue()
ROOT = Path(__file__).parents[2]


def test_ids_are_unique_and_start_with_the_folder_of_their_area():
    assert [id for id, count in Counter(each.id for each in CHECKS).items() if count > 1] == []
    for each in CHECKS:
        assert re.fullmatch(r"[a-z]+(-[a-z0-9]+)+", each.id)
        assert each.module.split(".")[2] == each.area


def test_each_check_has_one_sentence_with_one_must():
    for each in CHECKS:
        assert each.must.count("MUST") == 1, each.id
        assert each.must.endswith(".") and ". " not in each.must, each.id
        assert each.since in (None, *RELEASES), each.id


def test_each_file_has_a_behaviour_and_a_control():
    kinds = defaultdict(set)
    for each in CHECKS:
        kinds[each.module].add(each.kind)
    assert [module for module, found in kinds.items() if found != {"behaviour", "control"}] == []


def test_scenarios_have_names_of_their_own():
    scenarios = {each.scenario for each in CHECKS if each.scenario}
    assert len({each.name for each in scenarios}) == len(scenarios)


def test_the_docs_list_every_check():
    page = (ROOT / "docs/reference/conformance.md").read_text(encoding="utf-8")
    listed = page[page.index("\n### ", page.index("\n## Checks\n")) + 1 :]
    assert listed == as_markdown(CHECKS), "End the page with `slurmcd conformance list --format markdown`."


@pytest.mark.parametrize("safeguard", Safeguard)
def test_each_safeguard_is_switched_off_nightly_and_checks_that_run_are_expected_to_fail(safeguard):
    workflow = yaml.safe_load((ROOT / ".github/workflows/nightly.yml").read_text(encoding="utf-8"))
    runs = workflow["jobs"]["conformance"]["strategy"]["matrix"]["include"]
    [run] = [each for each in runs if f"--without={safeguard}" in each["options"].split()]

    chosen = {each.id for each in selected(re.findall(r"--only=(\S+)", run["options"]))}
    assert set() < set(run["fails"].split()) < chosen


def test_filters_take_areas_ids_and_globs():
    assert {each.area for each in selected(["oom", "topology"])} == {"oom", "topology"}
    assert [each.id for each in selected(["fallback-recovers"])] == ["fallback-recovers"]
    assert {each.kind for each in selected(["*-sidecar-*"])} == {"control"}
    assert selected([]) == CHECKS


def test_a_filter_that_matches_nothing_is_refused_even_beside_one_that_does():
    with pytest.raises(Trouble, match="No check matches 'omm'"):
        selected(["oom", "omm"])


@pytest.mark.parametrize(
    ("image", "profile"),
    [
        ("giovtorres/slurm-docker-cluster", "slurm-docker-cluster"),
        ("giovtorres/slurm-docker-cluster:26.05.2", "slurm-docker-cluster"),
        ("mirror.example:5000/giovtorres/slurm-docker-cluster:latest@sha256:00", "slurm-docker-cluster"),
        ("notgiovtorres/slurm-docker-cluster", "default"),
        ("localhost/slurmcd-slurm:26.05", "default"),
    ],
)
def test_the_profile_follows_from_the_images_name(image, profile):
    assert profile_for(image) == profile
