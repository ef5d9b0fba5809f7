"""`autoscale` in cluster.yaml: what it adds, what it leaves alone, and what is refused."""

import pytest

from reconciler.components.autoscale.policy import Policy
from reconciler.components.autoscale.templates import policy_of, set_of, with_gates
from reconciler.findings import errors_in
from reconciler.slurm import conf
from reconciler.targets.native.render import render
from reconciler.workloads.stateful_sets import template_of
from tests.support.specs import load, places, refused

VALUES = """compute:
  nodes:
    cpu: {enabled: true, replicas: 2, resources: {limits: {cpu: 2, memory: 8Gi}}}
    fixed: {enabled: true, replicas: 2, resources: {limits: {cpu: 2, memory: 8Gi}}}
"""
ON = "autoscale:\n  cpu:\n    min: 1\n    idle: 1h30m\n"


def sets_of(rendered):
    return {set_of(each): each for each in with_gates(rendered).objects if set_of(each)}


def errors(*layers, settings=ON, **files):
    return places(errors_in(render(load(VALUES, *layers, settings=settings, files=files)).findings))


def test_turning_it_on_outdates_no_pod_and_leaves_other_sets_as_they_were():
    off, on = sets_of(render(load(VALUES))), sets_of(render(load(VALUES, settings=ON)))

    assert template_of(on["cpu"]) == template_of(off["cpu"])
    assert on["fixed"] == off["fixed"]
    assert (policy_of(on["cpu"]), policy_of(off["cpu"])) == (Policy(least=1, idle=5400), None)


def test_a_set_with_no_keys_has_the_defaults():
    assert policy_of(sets_of(render(load(VALUES, settings="autoscale: {cpu: {}}")))["cpu"]) == Policy()


def test_its_prolog_runs_beside_the_users_and_ends_before_their_timeout():
    extra = {"extra.conf": "PrologSlurmctld=/bin/true\nPrologEpilogTimeout=38\n"}

    files = render(load(VALUES, settings=ON, files=extra)).files

    assert [each.value.rpartition("/")[2] for each in conf.effective(files).all("PrologSlurmctld")] == [
        "await_nodes.sh",
        "true",
    ]
    assert "+ 30))" in files["slurmcd/autoscale/await_nodes.sh"].text


@pytest.mark.parametrize("line", ["min: 3", "idle: soon", "idle: 1s", "startTimeout: 2d", "startTimeout: ''"])
def test_a_bad_key_is_refused_at_its_line(line):
    assert errors(settings=f"autoscale:\n  cpu:\n    {line}\n") == [("bad-autoscale", "cluster.yaml", 3)]


def test_a_key_of_the_wrong_type_is_refused_at_its_line():
    found = refused(VALUES, settings="autoscale:\n  cpu:\n    min: [1]\n")

    assert [each[1:] for each in places(found)] == [("cluster.yaml", 3)]


def test_an_unknown_set_is_refused():
    assert errors(settings="autoscale:\n  cpus: {min: 0}\n") == [("bad-autoscale", "cluster.yaml", 2)]


@pytest.mark.parametrize(
    "keys", ["resources: {limits: {cpu: null}}", "gresGpu: h100:8", "initialState: drain"]
)
def test_a_set_that_slurm_could_not_know_while_it_sleeps_is_refused(keys):
    assert errors(f"compute: {{nodes: {{cpu: {{{keys}}}}}}}") == [("bad-autoscale", "cluster.yaml", 2)]


@pytest.mark.parametrize(
    "line",
    ["SuspendTime=60", "resumeprogram=/bin/true", "SuspendExcParts=all", "PartitionName=p SuspendTime=5"],
)
def test_the_users_own_power_saving_is_refused_at_its_line(line):
    assert errors(**{"extra.conf": f"KillWait=5\n{line}\n"}) == [("owned-key", "extra.conf", 2)]
    assert errors(settings="", **{"extra.conf": line}) == []


def test_gpus_are_listed_for_an_autoscaled_set_and_detected_for_the_others():
    gpus = "compute: {nodes: {cpu: {gresGpu: 'h100:4', config: {Sockets: 2}}, fixed: {gresGpu: 'h100:4'}}}"

    text = render(load(VALUES, gpus, settings=ON)).files["gres.conf"].text

    assert text.splitlines()[1:] == [
        "AutoDetect=nvidia",
        "NodeName=demo-cpu-[0-1] AutoDetect=off Name=gpu Type=h100 File=/dev/nvidia[0-3]",
    ]


def test_another_vendors_gpus_are_not_listed_as_nvidias_devices():
    cpu = "gresGpu: 'mi300:4', config: {Sockets: 2}, resources: {limits: {amd.com/gpu: 4}}"
    gpus = f"compute: {{nodes: {{cpu: {{{cpu}}}}}}}"
    own = "NodeName=demo-cpu-[0-1] AutoDetect=off Name=gpu Type=mi300 File=/dev/dri/renderD[128-131]\n"

    assert errors(gpus) == [("bad-autoscale", "v1.yaml", 1)]
    assert errors(gpus, **{"files/gres.conf": own}) == []


def test_the_users_own_autodetect_is_refused_at_its_line():
    assert errors(**{"files/gres.conf": "# Mine\nAutoDetect=nvml\n"}) == [
        ("bad-autoscale", "files/gres.conf", 2)
    ]


def test_power_saving_is_refused_as_a_key_in_the_values():
    assert errors("slurmConfig:\n  SuspendTime: INFINITE\n") == [("owned-key", "v1.yaml", 2)]
