"""A feature that an earlier slurmcd passed over must not replace pods when slurmcd is upgraded."""

from dataclasses import replace

import pytest

from reconciler.candidate import candidate_of
from reconciler.components.features import FEATURES
from reconciler.findings import Refusal
from reconciler.sync.dormant import without_dormant
from reconciler.targets.native.render import render
from tests.support.rendering import spec_of

SET = "compute:\n  nodes:\n    cpu: {enabled: true, replicas: 1}\n"
LDAP = "nsscache:\n  nsscacheConfig:\n    default: {source: ldap, ldap_uri: 'ldap://d', ldap_base: dc=x}\n"
# Values that replace pods, and an edit of them.
COSTLY = {
    "pyxis": (f"{SET}  pyxis:\n    appArmorProfile: localhost/enroot\n", "    enabled: true\n"),
    "directory": (SET + LDAP, "  fetchInterval: 61\n"),
    "namespaces": (
        f"{SET}slurmConfig:\n  namespaceConfig:\n    defaults: {{dirs: /tmp}}\n",
        "    enabled: true\n",
    ),
}
each_costly = pytest.mark.parametrize("name", COSTLY)


def of_an_earlier_slurmcd(values):
    rendered = render(replace(spec_of(values), dormant={each.name: "" for each in FEATURES}))
    del rendered.details["dormant"]
    return rendered


def resolved(values, running):
    candidate = without_dormant(candidate_of(spec_of(values)), running)
    return replace(candidate.accepted()[1], findings=candidate.findings)


def templates(rendered):
    return [each["spec"]["template"] for each in rendered.objects if each["kind"] == "StatefulSet"]


def dormant(rendered):
    return [each for each in rendered.findings if each.id == "feature-dormant"]


@each_costly
def test_it_stays_off_through_an_upgrade_and_the_commits_after_it(name):
    values, _ = COSTLY[name]
    old = of_an_earlier_slurmcd(values)
    assert templates(render(spec_of(values))) != templates(old)

    upgraded = resolved(values, old)
    later = resolved(f"{values}cleanupCompleting: {{verbose: true}}\n", upgraded)

    for each in (upgraded, later):
        assert templates(each) == templates(old)
        assert name not in each.details
        assert [one.file for one in dormant(each)] == ["clusters/lab/values.yaml"]
    assert resolved(values, upgraded) == upgraded


@each_costly
def test_an_edit_of_its_values_turns_it_on_for_good(name):
    values, edit = COSTLY[name]
    woken = resolved(values + edit, resolved(values, of_an_earlier_slurmcd(values)))
    assert name in woken.details
    assert not dormant(woken)
    assert name in resolved(values, woken).details


@each_costly
def test_a_commit_that_replaces_every_pod_turns_it_on(name):
    values, _ = COSTLY[name]
    upgraded = resolved(values, of_an_earlier_slurmcd(values))
    assert (
        name in resolved(f"{values}slurmCluster: {{spec: {{slurmImage: {{tag: new}}}}}}\n", upgraded).details
    )


@each_costly
def test_it_is_on_at_once_in_a_new_cluster_and_where_a_commit_adds_it(name):
    values, _ = COSTLY[name]
    assert name in resolved(values, None).details
    assert name in resolved(values, resolved(SET, of_an_earlier_slurmcd(SET))).details


def test_one_that_replaces_no_pod_is_on_beside_one_that_is_dormant():
    values = f"{SET}  umask: '027'\n{LDAP}"
    upgraded = resolved(values, of_an_earlier_slurmcd(values))
    assert "slurmcd/umask.sh" in upgraded.files
    assert [*upgraded.details["dormant"]] == ["directory"]


@pytest.mark.parametrize(
    "section",
    [
        "nsscache: {nsscacheConfig: {default: {source: scim}}}\n",
        "slurmConfig: {namespaceConfig: {enabled: true}, cgroupConfig: {CgroupPlugin: disabled}}\n",
        "  umask: u=rwx\n",
    ],
)
def test_a_section_with_a_fault_is_passed_over_as_before_and_refused_where_it_is_new(section):
    upgraded = resolved(SET + section, of_an_earlier_slurmcd(SET + section))
    assert ["it has a fault" in each.message for each in dormant(upgraded)] == [True]
    assert resolved(SET + section, upgraded) == upgraded
    with pytest.raises(Refusal):
        resolved(SET + section, resolved(SET, None))


def test_a_fault_elsewhere_is_refused_all_the_same():
    with pytest.raises(Refusal, match="replicas"):
        resolved(SET.replace("1", "-1") + LDAP, of_an_earlier_slurmcd(SET + LDAP))
