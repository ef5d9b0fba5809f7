"""Taking the declared users to running workers and login pods, whose images are not ours to start."""

import shlex
from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.digest import digest
from reconciler.findings import Finding, Trouble, first_few, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.render import labels
from reconciler.render.people import OURS
from reconciler.slurm.files import SlurmFiles
from reconciler.workloads import bundle
from reconciler.workloads.delivery import annotate, in_each

# The restart count of the container that was given them, and their digest.
_HAS = "slurmcd.io/people"
# sshd takes the first value of a key, and the operator's file includes this folder first.
_INSTALL = """[ -w /etc ] && install_people "$given" || exit
keys=/etc/ssh/slurmcd-keys conf=/etc/ssh/sshd_config.d/slurmcd.conf
[ -s /run/sshd.pid ] || exit 0
mkdir -p "$keys" "${conf%/*}" "$given/keys" && touch "$given/authorized_keys" || exit
while read -r user key; do echo "$key" >>"$given/keys/$user"; done <"$given/authorized_keys"
for path in "$keys"/*; do [ -e "$given/keys/${path##*/}" ] || rm -f "$path"; done
cp -R "$given/keys/." "$keys" || exit
[ -e "$conf" ] && exit
usual=$(/usr/sbin/sshd -T 2>/dev/null | sed -n 's/^authorizedkeysfile //p')
echo "AuthorizedKeysFile ${usual:-.ssh/authorized_keys} $keys/%u" >"$conf" && kill -HUP "$(cat /run/sshd.pid)"
"""


def install_people(site: Site, files: SlurmFiles, running: list[Object]) -> list[Finding]:
    """Returns warnings."""
    texts = {
        name.removeprefix(f"{OURS}/"): file.text
        for name, file in files.items()
        if name.startswith(f"{OURS}/")
    }
    writes = [f'printf %s {shlex.quote(text)} >"$given/{name}"' for name, text in texts.items()]
    start = "umask 022; given=$(mktemp -d) || exit; trap 'rm -rf \"$given\"' EXIT"
    script, content = "\n".join([bundle.script("files.sh"), start, *writes, _INSTALL]), digest(texts)

    def mark_for(pod: Object) -> str:
        status = pods.container_status(pod, pod["metadata"]["labels"][labels.NAME])
        # A login pod's sshd may not have been running before.
        return f"{status.get('restartCount', 0)} {content} {pods.is_ready(pod)}" if texts else ""

    def visit(pod: Object) -> str:
        with suppress(Trouble):
            if not run_once(site.kube, pod, pod["metadata"]["labels"][labels.NAME], script).code:
                annotate(site, pod, {_HAS: mark_for(pod)})
                return ""
        return str(pod["metadata"]["name"])

    behind = [pod for pod in running if pods.annotation(pod, _HAS) != mark_for(pod)]
    if not (failed := [*filter(None, in_each(visit, behind))]):
        return []
    message = f"The declared users can't be written to /etc/passwd in {first_few(failed, 5)}."
    fix = "slurmcd keeps trying. The container must run as root, with a root file system that it can write."
    return [warning("users-not-installed", site.origin, message, fix)]
