"""Saying why sshd lets nobody in. One worker speaks for its set, since they have the same image."""

from reconciler.components.ssh.feature import SETUP_SCRIPT
from reconciler.components.tending import Visit
from reconciler.findings import Finding, Trouble, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.workloads import layout
from reconciler.workloads.delivery import annotate, in_each

# On a worker whose sshd has been seen to listen, so that it is not asked again.
_SEEN = "slurmcd.io/sshd-seen"


def tend(visit: Visit) -> list[Finding]:
    script = visit.rendered.files.get(SETUP_SCRIPT)
    if script is None:
        return []
    site = visit.site
    by_age = sorted(visit.pool.workers, key=lambda each: -pods.age(each.pod))
    newest = {each.node_set: each.pod for each in by_age if each.is_registered}
    unseen = {name: pod for name, pod in sorted(newest.items()) if not pods.annotation(pod, _SEEN)}

    def fault_of(pod: Object) -> str:
        try:
            result = run_once(site.kube, pod, layout.WORKER, f"/etc/slurm/{SETUP_SCRIPT} status")
            if not result.code and not result.out.strip():
                annotate(site, pod, {_SEEN: "true"})
        except Trouble:
            return f"{pod['metadata']['name']} can't be asked"
        return f"{pod['metadata']['name']} lacks the files" if result.code else result.out.strip()[:200]

    at = script.origin(1) or site.origin
    fix = "Give it an image with OpenSSH's server and pam_slurm_adopt, run as root; or turn compute.ssh off."
    return [
        warning("ssh-unavailable", at, f"Nobody can ssh to the workers of {name}: {fault.rstrip('.')}.", fix)
        for name, fault in zip(unseen, in_each(fault_of, unseen.values()), strict=True)
        if fault
    ]
