"""Strict server-side validation against each release's real CRDs, on an API server that has no others."""

import pytest
import yaml

from conformance.lab.apiserver import ApiServer
from fixtures.stand_in_operator.crds import wait_until_served
from reconciler.cluster.site import Site
from reconciler.findings import Refusal
from reconciler.kube.client import Clients
from reconciler.kube.errors import ApiError
from reconciler.kube.shells import Shells
from reconciler.targets.slinky.prerequisites import require_release
from reconciler.targets.slinky.render import render
from tests.support.slinky_values import EVERYTHING, slinky_spec
from tests.support.waiting import eventually

RELEASES = {"1.0": "v1.0.5", "1.1": "v1.1.2", "1.2": "v1.2.1"}


@pytest.fixture(scope="module")
def kube(shared, tools, tmp_path_factory):
    server = ApiServer(tools, tmp_path_factory.mktemp("slinky"))
    server.start()
    try:
        kube = Clients(kubeconfig=server.kubeconfig).get()
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "demo"}})
        yield kube
    finally:
        server.stop()


def is_taken_for(kube, release):
    spec = slinky_spec(release=release)
    try:
        require_release(
            Site(kube=kube, shells=Shells(), name="demo", namespace="demo", origin=spec.origin), spec
        )
    except Refusal:
        return False
    return True


@pytest.fixture(scope="module", params=RELEASES)
def release(request, shared, kube):
    for path in sorted((shared / "slinky-crds" / RELEASES[request.param]).glob("*.yaml")):
        kube.apply(yaml.load(path.read_text(), yaml.CSafeLoader))
    wait_until_served(kube)
    eventually(lambda: [each for each in RELEASES if is_taken_for(kube, each)] == [request.param])
    return request.param


@pytest.mark.parametrize("values", ["", EVERYTHING, "controller: {watch: {enabled: false}}"], ids=len)
@pytest.mark.parametrize("sunk", ["7", "8.2"])
def test_rendered_objects_pass_strict_validation_and_lose_no_field(kube, release, sunk, values):
    for wanted in render(slinky_spec(values, release=release, settings=f'sunk: "{sunk}"')).objects:
        assert is_within(wanted, kube.apply(wanted, dry_run=True)), wanted["kind"]


def is_within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    return part == whole


def test_a_field_that_the_release_lacks_would_be_refused(kube, release):
    objects = render(slinky_spec(release=release)).objects
    controller = next(each for each in objects if each["kind"] == "Controller")
    newer = {"1.0": "jwtKeyRef", "1.1": "inplaceReconfigure", "1.2": "ha"}[release]
    controller["spec"][newer] = {}
    with pytest.raises(ApiError, match=newer):
        kube.apply(controller, dry_run=True)


def test_the_pods_that_the_crds_pass_on_unread_are_valid_too(kube):
    rendered = render(slinky_spec(EVERYTHING))
    mains = {"Controller": "slurmctld", "NodeSet": "slurmd", "Accounting": "slurmdbd"}
    mains |= {"RestApi": "slurmrestd", "LoginSet": "login"}
    for found in rendered.objects[2:]:
        main, template = mains[found["kind"]], found["spec"]["template"]
        pod = {**template.get("spec", {}), "containers": [{"name": main, **found["spec"][main]}]}
        wanted = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": found["metadata"]}
        answer = kube.apply({**wanted, "template": {**template, "spec": pod}}, dry_run=True)
        assert answer["template"]["spec"]["containers"][0]["image"].startswith(
            f"ghcr.io/slinkyproject/{main}:"
        )
