"""A native cluster's state, keys and database, and how to tell that one of them has gone."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from reconciler.cluster.assets import Asset
from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.components.accounting.contents import Contents
from reconciler.findings import Finding, Trouble, error
from reconciler.kube import pods
from reconciler.kube.needs import needs_of
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.state.status import BEING_DELETED
from reconciler.targets.base import Plan
from reconciler.workloads import keys, layout

# In StateSaveLocation. Not a hidden file, so that `rm *` takes it too.
_MARK = "slurmcd-kept"


def assets_of(
    site: Site, rendered: Rendered, plan: Plan | None, controller: Callable[[], Controller | None]
) -> Iterator[Asset]:
    view = conf.effective(rendered.files)
    for name, make in own_secrets(site.name, rendered).items():
        yield _secret(site, name, partial(make, site))
    yield _claim(site, plan, f"{site.name}-state", _state_lost)
    yield _state(site, view.value("StateSaveLocation"), controller)
    if has_own_database(rendered):
        yield _claim(site, plan, layout.database_name(site.name), _database_lost)
    if "slurmdbd.conf" in rendered.files:
        contents = Contents(site, rendered)
        yield Asset(
            key=f"database {contents.place}",
            inside=f"claim {layout.database_name(site.name)}",
            if_lost=_database_lost(site, f"The database {contents.place} has been emptied"),
            is_there=contents.is_marked,
            mark=contents.mark,
            start_anew=contents.start_anew,
        )


def own_secrets(cluster: str, rendered: Rendered) -> dict[str, Callable[[Site], None]]:
    """Those that slurmcd makes for these pods, each with how."""
    templates = [
        each["spec"]["template"]["spec"] for each in rendered.objects if each["kind"] == "StatefulSet"
    ]
    needed = {need.name for each in templates for need in needs_of(each) if need.kind == "Secret"}
    makers = {
        layout.keys_name(cluster): keys.ensure_keys,
        layout.database_name(cluster): keys.ensure_password,
        layout.host_key_name(cluster): keys.ensure_host_key,
    }
    if not has_own_database(rendered):
        del makers[layout.database_name(cluster)]
    return {name: make for name, make in makers.items() if name in needed}


def users_of(site: Site, secret: str) -> list[Object]:
    """The pods that have it, also while one is stopping or between two starts of its container."""
    return [
        pod
        for pod in site.kube.list("v1", "Pod", site.namespace, labels=f"{labels.CLUSTER}={site.name}")
        if pod.get("status", {}).get("phase") == "Running"
        and ("Secret", secret) in (each[:2] for each in needs_of(pod["spec"]))
    ]


def has_own_database(rendered: Rendered) -> bool:
    return any(each["metadata"]["labels"].get(labels.NAME) == layout.DATABASE for each in rendered.objects)


def _secret(site: Site, name: str, make: Callable[[], None]) -> Asset:
    fix = (
        "Restart no pod. Restore it, or copy it from a pod as the runbook shows. Pods with a new one could "
        f"not talk to the others, so `slurmcd accept-loss {site.name}` makes one only once those are gone."
    )
    return Asset(
        key=f"Secret {name}",
        if_lost=error(
            "keys-lost", site.origin, f"The Secret {name} is gone, so no pod that needs it can start.", fix
        ),
        is_there=lambda: site.kube.get(Ref("v1", "Secret", site.namespace, name)) is not None,
        is_in_use=lambda: bool(users_of(site, name)),
        start_anew=make,
    )


def _claim(site: Site, plan: Plan | None, name: str, lost: Callable[[Site, str], Finding]) -> Asset:
    ref = Ref("v1", "PersistentVolumeClaim", site.namespace, name)
    live = next((each.live for each in plan.writes if each.ref == ref), None) if plan else None
    is_going = live is not None and pods.is_leaving(live)
    found = lost(site, f"The volume claim {name} is gone")
    if is_going:
        fix = "Keep that pod until the volume is set to Retain. The runbook shows how to bind it anew."
        found = replace(
            lost(site, f"The volume claim {name} {BEING_DELETED}, and lasts only as long as its pod"), fix=fix
        )
    return Asset(
        key=f"claim {name}",
        if_lost=found,
        is_there=lambda: plan is None or (live is not None and not is_going),
        is_in_use=lambda: is_going,
    )


def _state(site: Site, folder: str, controller: Callable[[], Controller | None]) -> Asset:
    path = shlex.quote(f"{folder}/{_MARK}")

    def ask(script: str) -> str | None:
        try:
            return running.ask(script) if (running := controller()) else None
        except Trouble:
            return None

    def is_there() -> bool | None:
        answer = ask(f"[ ! -e {path} ] || echo yes")
        return None if answer is None else bool(answer)

    def mark() -> None:
        ask(f"echo 'By this file slurmcd tells this folder from an emptied one.' >{path}")

    lost = _state_lost(site, f"The folder {folder} on the state volume has been emptied or replaced")
    inside = f"claim {site.name}-state" if f"{folder}/".startswith(f"{layout.STATE_VOLUME}/") else ""
    return Asset(key=f"state {folder}", inside=inside, if_lost=lost, is_there=is_there, mark=mark)


def _state_lost(site: Site, what: str) -> Finding:
    return error(
        "state-lost", site.origin, f"{what}. It holds slurmctld's queue.", _fix(site, "an empty queue")
    )


def _database_lost(site: Site, what: str) -> Finding:
    message = f"{what}. It holds the accounting history and usage."
    return error("database-lost", site.origin, message, _fix(site, "only the accounts that Git declares"))


def _fix(site: Site, anew: str) -> str:
    return f"Put it back, as with `slurmcd restore`, or go on with {anew}: `slurmcd accept-loss {site.name}`."
