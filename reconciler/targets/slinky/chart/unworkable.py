"""Values that the chart renders without a word, and that can't work. Most would fail only in a pod."""

from collections.abc import Iterator

from reconciler.findings import did_you_mean, warning
from reconciler.render.quantity import amount_of
from reconciler.spec.slinky.reading import slurm_in
from reconciler.spec.value import Value
from reconciler.targets.slinky.chart.release import HelmRelease

_CHOICES = {
    "scalingMode": ("StatefulSet", "DaemonSet"),
    "updateStrategy.type": ("RollingUpdate", "OnDelete", "ScheduledUpdate"),
    "pruneSlurmNodeRecords": ("Never", "NodeNotFound"),
}
_OPERATORS_VOLUMES = """authorized-keys dcgm-job-mapping run sackd-dir slurm-authsocket slurm-config slurm-etc
    slurm-logfile ssh-config ssh-host-keys sssd-conf statesave"""


def check(release: HelmRelease) -> None:
    values = release.values
    for part, name in _parts(values):
        _check_container(release, part.get(name), part.at("podSpec.volumes"))
        if name == "slurmd":
            _check_choices(release, part)
        if name in ("slurmd", "slurmrestd", "login"):
            _check_order(release, "slurmctld", values.at("controller.slurmctld"), name, part.get(name))
        elif name == "slurmdbd":
            _check_order(release, name, part.get(name), "slurmctld", values.at("controller.slurmctld"))
    if (replicas := values.at("restapi.replicas")).text == "0":
        message = (
            "With no slurmrestd, the operator sees no job on any node, and its work on node sets stalls."
        )
        release.printer.findings.append(
            warning("rest-api-off", release.printer.at(replicas), message, "Run at least one.")
        )


def _parts(values: Value) -> Iterator[tuple[Value, str]]:
    """Each that has pods, with the name of its main container."""
    yield from ((values.get("controller"), "slurmctld"), (values.get("restapi"), "slurmrestd"))
    some = [(each, "slurmd") for each in values.get("nodesets").entries.values()]
    some += [(each, "login") for each in values.get("loginsets").entries.values()]
    for part, name in (*some, (values.get("accounting"), "slurmdbd")):
        if part.get("enabled").data and not part.get("external").data:
            yield part, name


def _check_choices(release: HelmRelease, node_set: Value) -> None:
    for key, choices in _CHOICES.items():
        if (value := node_set.at(key)).text not in ("", *choices):
            fix = did_you_mean(value.text, choices, f"Choose {' or '.join(choices)}.")
            release.error("bad-value", value, f"{key} can't be {value.text[:60]!r}.", fix)


def _check_container(release: HelmRelease, container: Value, volumes: Value) -> None:
    known = [each.get("name").text for each in volumes.elements]
    for name in (each.get("name") for each in container.get("volumeMounts").elements):
        if name.text and name.text not in (*known, *_OPERATORS_VOLUMES.split()):
            message = f"No volume is called {name.text[:64]}, so Kubernetes would refuse the pod."
            fix = did_you_mean(name.text, known, "Add it to podSpec.volumes.")
            release.error("unknown-volume", name, message, fix)
    for key, request in container.at("resources.requests").entries.items():
        limit = container.get("resources", "limits", key)
        if (amount_of(request) or 0) > (amount_of(limit) or float("inf")):
            message = f"The request for {key[:64]} is above its limit, so Kubernetes would refuse the pod."
            release.error(
                "bad-quantity", request if request.origin else limit, message, "Lower it to the limit."
            )


def _check_order(release: HelmRelease, server: str, serving: Value, client: str, served: Value) -> None:
    """A tag may mislead, so it is preflight that decides."""
    old, new = slurm_in(serving.get("image")), slurm_in(served.get("image"))
    if old and new and old < new:
        tags = (each.at("image.tag") for each in (served, serving))
        message = f"By their images' tags, {client} has Slurm {new}, which {server} {old} can't serve."
        at = release.printer.at(*tags, served, serving)
        release.printer.findings.append(warning("upgrade-order", at, message, "Give both the same tag."))
