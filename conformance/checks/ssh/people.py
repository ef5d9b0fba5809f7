"""Two workers, a login pod, and three people. Bob may use sudo."""

from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import SMALL, new_key, require_every_program
from conformance.suite.check import Scenario
from conformance.suite.needs import Need

_USERS: dict[str, dict[str, object]] = {
    "ada": {"uid": 2001},
    "bob": {"uid": 2002, "groups": ["admins"]},
    "cat": {"uid": 2003},
}


def with_login_pod(cluster: Reconciled) -> None:
    require_every_program(cluster.settings)
    common = {"pod": {"resources": SMALL}, "service": {"type": "ClusterIP"}}
    cluster.values(login={"enabled": None, "common": common})
    cluster.edit("cluster.yaml", {"groups": {"admins": {"gid": 3001, "sudo": True}}, "users": _USERS})


def _prepare(cluster: Reconciled) -> None:
    with_login_pod(cluster)
    cluster.values(compute={"nodes": {"cpu": {"config": {"CPUs": 2}}}})


PEOPLE = Scenario("ssh", _prepare, needs=(Need.VALUES, Need.ENTRYPOINTS))


def turn_ssh(cluster: Reconciled, *, on: bool) -> None:
    """Also gives everyone a new key."""
    users = {name: user | {"sshKeys": [new_key(cluster, name)]} for name, user in _USERS.items()}
    cluster.edit("cluster.yaml", {"users": users})
    cluster.deploy(values={"compute": {"ssh": {"enabled": on}}})


def nodes(cluster: Reconciled) -> tuple[str, str]:
    return f"{cluster.name}-cpu-0", f"{cluster.name}-cpu-1"
