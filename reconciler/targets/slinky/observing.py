"""What the guards need to know of Slinky's operator, beside what Slurm shows."""

from dataclasses import replace

from reconciler.components.login.sessions import holds_jobs
from reconciler.guards.change import Change
from reconciler.guards.snapshot import Snapshot
from reconciler.kube import pods
from reconciler.kube.write import Write
from reconciler.render.accounts import qos_to_be_found
from reconciler.targets.base import Target
from reconciler.targets.slinky import accounts, resources
from reconciler.targets.slinky.adoption import is_new_to_us
from reconciler.targets.slinky.service_pods import pods_of
from reconciler.workers.pool import node_name


def observe(target: Target, change: Change, snapshot: Snapshot) -> Snapshot:
    site, rendered, writes = target.site, change.after.rendered, change.writes

    def workers(write: Write) -> frozenset[str]:
        return frozenset(map(node_name, pods_of(site, write.wanted)))

    def busy(write: Write) -> list[str]:
        return [pod["metadata"]["name"] for pod in pods_of(site, write.wanted) if holds_jobs(site, pod)]

    restarted = [write for write, _ in resources.restarts(writes)]
    logins = [
        each
        for each in writes
        if each.ref.kind == "LoginSet" and (each in restarted or resources.shrinks(each))
    ]
    removed = {each.ref: workers(each) for each in filter(resources.operator_removes_pods, writes)}
    # With no REST API to ask, the operator takes every node for drained.
    is_blind = removed and not any(map(pods.is_ready, target.pods("slurmrestd")))
    adopted = {each.ref for each in writes if each.live and is_new_to_us(each.live)}
    if qos_to_be_found(rendered, change.at):
        snapshot = replace(snapshot, lasting_qos=accounts.lasting_qos(target, rendered))
    return replace(
        snapshot,
        left_to_operator=removed,
        undrained=removed if is_blind else {},
        old_workers=frozenset().union(*(workers(each) for each in restarted if each.ref.kind == "NodeSet")),
        busy_logins={each.ref: some for each in logins if (some := busy(each))},
        state_loss=resources.state_loss(writes),
        adoption_effects=[each for each in resources.effects(rendered.objects, writes) if each[0] in adopted],
    )
