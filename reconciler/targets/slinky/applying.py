"""Writing a release in stages, since the operator acts on each resource at once and waits for no other."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from reconciler.cluster.stops import Waiting, wait_for
from reconciler.components.live import without_cluster_id
from reconciler.findings import Trouble
from reconciler.kube import changes, pods
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.targets import topology
from reconciler.targets.operated.target import Operated
from reconciler.targets.slinky import accounts, service_pods
from reconciler.targets.slinky.objects import names_of, of_kind
from reconciler.targets.slinky.others import unwanted_sets
from reconciler.targets.slinky.prerequisites import ensure_secrets
from reconciler.targets.slinky.resources import changes_slurm_conf, is_resource, lines_of, restarts
from reconciler.targets.slinky.webhook import past_webhook

_QOS = re.compile(r"(?i)(?<!\S)(?:QOS|AllowQos|DenyQos)=(\S+)")


def apply_in_stages(target: Operated, rendered: Rendered, writes: Sequence[Write]) -> None:
    site, before = target.site, target.stored() or rendered
    keeps_sets = names_of(before, "NodeSet") == names_of(rendered, "NodeSet")
    if keeps_sets and not any(each.is_needed for each in writes):
        return
    ensure_secrets(site, rendered, writes)
    up_to_slurmdbd, up_to_slurmctld, clients = stages(writes)
    live = up_to_slurmctld[-1].live
    had_database = live is not None and "accountingRef" in live["spec"]

    _write(target, rendered, up_to_slurmdbd)
    # slurmctld can't make its first start without slurmdbd, nor be newer than it.
    if rendered.accounting_image and not (
        had_database and before.accounting_image in (None, rendered.accounting_image)
    ):
        wait_for(service_pods.awaited(site, rendered, of_kind(rendered, "Accounting")[-1]))
    if "ledger" in rendered.details and not had_database and (slurm := target.controller()):
        slurm.ask(without_cluster_id(conf.effective(rendered.files).value("StateSaveLocation")))

    lacking = qos_named(rendered.objects) - qos_named(each.live for each in writes)
    lacking = lacking if "ledger" in rendered.details else set()
    # This may be the very commit that mends slurmctld.
    if lacking and had_database and any(map(pods.is_ready, target.pods("slurmctld"))):
        target.start(rendered)
        accounts.add(target, rendered)
        lacking = set()
    up_to_slurmctld, clients = (
        [without_qos(write, lacking) for write in each] for each in (up_to_slurmctld, clients)
    )
    if before.controller_image == rendered.controller_image:
        _write_controller(target, rendered, up_to_slurmctld)
    else:
        _write_controller(target, rendered, [_with_no_pods_yet(each, rendered) for each in up_to_slurmctld])
        target.start(rendered)
    _write(target, rendered, clients)
    if lacking:
        raise Waiting("slurmctld to start, so that the QoS can be added")


def stages(writes: Iterable[Write]) -> tuple[list[Write], list[Write], list[Write]]:
    """Up to slurmdbd, up to the Controller, and slurmctld's clients: the order of an upgrade of Slurm."""
    first: list[Write] = []
    second: list[Write] = []
    clients: list[Write] = []
    for write in writes:
        kind = write.ref.kind if is_resource(write.wanted) or write.ref.kind == "ConfigMap" else ""
        # The Controller's partitions may name a new NodeSet.
        is_named = kind in ("ConfigMap", "Controller") or (kind == "NodeSet" and write.live is None)
        (second if is_named else first if kind in ("", "Accounting") else clients).append(write)
    return first, sorted(second, key=lambda write: write.ref.kind == "Controller"), clients


def _with_no_pods_yet(write: Write, rendered: Rendered) -> Write:
    """A new set's slurmd may be too new for the slurmctld that still runs. A later pass adds its pods."""
    counted = [Ref.of(each) for each in of_kind(rendered, "NodeSet") if "replicas" in each["spec"]]
    if write.ref not in counted:
        return write
    return replace(write, wanted={**write.wanted, "spec": write.wanted["spec"] | {"replicas": 0}})


def _write(target: Operated, rendered: Rendered, writes: Iterable[Write]) -> None:
    site = target.site
    for write in writes:
        past_webhook(site, rendered, partial(changes.apply, site.kube, write, site.agreed))


def _write_controller(target: Operated, rendered: Rendered, writes: Sequence[Write]) -> None:
    if any(map(changes_slurm_conf, writes)) and (slurm := target.controller()):
        with suppress(Trouble):
            topology.release_claims(slurm, rendered)
    if any(write.ref.kind == "Controller" for write, _ in restarts(writes)):
        target.expect_restart()
    _write(target, rendered, writes)
    # Such a set stays until it has drained. Its partition goes now, as the guards have allowed.
    for each in filter(target.owns, unwanted_sets(target.site, rendered)):
        if len(lines_of(each)) > 1:
            target.site.kube.patch(Ref.of(each), {"spec": {"partition": {"enabled": False}}})


def qos_named(resources: Iterable[Object | None]) -> set[str]:
    """By their partitions, but for those that are always there."""
    texts = (_partitions_of(each) for each in resources if each and is_resource(each))
    named = {name for text in texts for names in _QOS.findall(text) for name in names.lower().split(",")}
    return named - {"all", "normal"}


def _partitions_of(resource: Object) -> str:
    fields = resource["spec"]
    text = (
        fields.get("extraConf")
        if resource["kind"] == "Controller"
        else (fields.get("partition") or {}).get("config")
    )
    return re.sub(r"(?m)#.*", "", text or "")


def without_qos(write: Write, names: set[str]) -> Write:
    """Until it has started: slurmctld stops at an unknown QoS, and only its pod has sacctmgr to add one."""
    if not qos_named([write.wanted]) & names:
        return write
    text = _QOS.sub(
        lambda found: found[0] * names.isdisjoint(found[1].lower().split(",")), _partitions_of(write.wanted)
    )
    fields = dict(write.wanted["spec"])
    if write.ref.kind == "Controller":
        fields["extraConf"] = text
    else:
        fields["partition"] = fields["partition"] | {"config": text}
    return replace(write, wanted={**write.wanted, "spec": fields})
