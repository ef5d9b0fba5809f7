"""What a pod needs that an earlier slurmcd did not give it.

Upgrading slurmcd restarts no pod, so these are no part of a rendering. Each is added when a StatefulSet is
made or its pods are replaced anyway, and is kept from then on.
"""

import re
from collections.abc import Callable
from copy import deepcopy

from reconciler.kube.ref import Object
from reconciler.render import labels
from reconciler.workloads import layout
from reconciler.workloads.objects import main_container
from reconciler.workloads.stateful_sets import template_of

_PROFILE = "appArmorProfile"
_PROFILE_ANNOTATION = f"container.apparmor.security.beta.kubernetes.io/{layout.WORKER}"
# slurmdbd.sh calls sacctmgr until it succeeds, so it is given one that passes this container's finding on.
_RELAY = "/run/sacctmgr"
_TELL_WHEN_UP = f"""trap 'exit 0' TERM INT
mkdir -p {_RELAY} && printf '#!/bin/sh\\ntest -e {layout.RUN}/booted\\n' >{_RELAY}/sacctmgr || exit
chmod 755 {_RELAY}/sacctmgr
while :; do
    if [ ! -e {layout.RUN}/booted ] && [ -s /etc/slurm/slurm.conf ]; then
        ! timeout 10 sacctmgr -n show qos >/dev/null 2>&1 || touch {layout.RUN}/booted
    fi
    sleep 1 &
    wait $!
done"""
_LAYOUT_KEYS = re.compile(r"(?i)\b(Boards|Sockets\w*|CoresPerSocket|ThreadsPerCore|C\w+Spec\w+)=")
_KEEPS_LAYOUT = "slurmcd.io/keeps-layout"
# CPUs=N alone means N sockets of one core, and from 25.11 Slurm refuses a GPU that is near only some of them.
# So the node has the machine's own layout, with the cores that it may not use set aside.
_KEEP_LAYOUT = f"""machine=$(slurmd -C | grep -o 'CPUs=[0-9]* Boards=.* ThreadsPerCore=[0-9]*')
has=${{machine#CPUs=}} wants=${{SLURMCD_NODE#* CPUs=}}
has=${{has%% *}} wants=${{wants%% *}}
if [ -n "$has" ] && [ "$has" -ge "$wants" ]; then
    spare=$(((has - wants) / ${{machine##*=}}))
    [ $spare = 0 ] || machine="$machine CoreSpecCount=$spare"
    SLURMCD_NODE="${{SLURMCD_NODE%% CPUs=*}} $machine${{SLURMCD_NODE#* CPUs=$wants}}"
    printf '%s\\n' "$SLURMCD_NODE" >{layout.DEFINITION}
fi
exec "$@\""""


def with_additions(
    wanted: Object, live: Object | None, client_image: str, knows_profiles: Callable[[], bool]
) -> Object:
    """`client_image` has sacctmgr. Kubernetes knows `appArmorProfile` from 1.30 on."""
    component = wanted["metadata"]["labels"].get(labels.NAME)
    if wanted["kind"] != "StatefulSet" or component not in (layout.WORKER, layout.ACCOUNTING):
        return wanted
    kept = live["spec"]["template"] if live and template_of(live) == template_of(wanted) else None
    stays = kept and kept["spec"]
    added = deepcopy(wanted)
    template = added["spec"]["template"]
    pod, main = template["spec"], main_container(template["spec"])
    if component == layout.ACCOUNTING:
        images = {each["name"]: each["image"] for each in stays["containers"]} if stays else {}
        if (layout.SACCTMGR in images) if stays else (client_image != main["image"]):
            pod["containers"].append(_sacctmgr(main, images.get(layout.SACCTMGR, client_image)))
            main["command"] = ["sh", "-c", f'PATH=$PATH:{_RELAY} exec "$@"', "-", *main["command"]]
        return added
    if _has_gpus_and_only_a_cpu_count(main) and (
        not kept or _KEEPS_LAYOUT in kept["metadata"]["annotations"]
    ):
        template["metadata"]["annotations"][_KEEPS_LAYOUT] = "true"
        main["command"] = ["sh", "-c", _KEEP_LAYOUT, "-", *main["command"]]
    if _mounts_under_apparmor(template) and (
        _PROFILE in main_container(stays).get("securityContext", {}) if stays else knows_profiles()
    ):
        main["securityContext"][_PROFILE] = {"type": "Unconfined"}
    return added


def _has_gpus_and_only_a_cpu_count(worker: Object) -> bool:
    conf = next(each["value"] for each in worker["env"] if each["name"] == "SLURMCD_NODE")
    return bool(re.search(r" Gres=(\S*,)?gpu:\S* CPUs=\d", conf)) and not _LAYOUT_KEYS.search(conf)


def _mounts_under_apparmor(template: Object) -> bool:
    """A worker remounts its cgroups, and the default profile forbids every mount, even with SYS_ADMIN."""
    security = main_container(template["spec"]).get("securityContext", {})
    has_profile = (
        _PROFILE in security
        or _PROFILE in template["spec"].get("securityContext", {})
        or _PROFILE_ANNOTATION in template["metadata"]["annotations"]
    )
    may_mount = {"SYS_ADMIN", "ALL"} & {*security.get("capabilities", {}).get("add", [])}
    return bool(may_mount) and not (has_profile or security.get("privileged"))


def _sacctmgr(slurmdbd: Object, image: str) -> Object:
    """For an image of slurmdbd alone, such as Slinky's. The two share its config, its key and its sockets."""
    shared = ("slurmcd-etc", "slurmcd-run")
    size = {"cpu": "100m", "memory": "64Mi"}
    return {
        "name": layout.SACCTMGR,
        "image": image,
        "command": ["sh", "-c", _TELL_WHEN_UP],
        "resources": {"requests": size, "limits": {"cpu": "1", "memory": "1Gi"}},
        "volumeMounts": [each for each in slurmdbd["volumeMounts"] if each["name"] in shared],
        **{key: slurmdbd[key] for key in ("imagePullPolicy", "securityContext") if key in slurmdbd},
    }
