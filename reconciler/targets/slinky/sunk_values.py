"""SUNK's values as Slinky's custom resources, and the files that its operator will give to Slurm."""

from collections.abc import Iterator

from reconciler.findings import Finding, Origin, warning
from reconciler.render import labels
from reconciler.render.job_scripts import names_in
from reconciler.render.node_sets import node_sets
from reconciler.render.pods import ignored_field_findings
from reconciler.render.rendered import Object, Rendered, WorkerSet
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.slinky import services, workers
from reconciler.targets.slinky.config import BORROWING, Borrowed, Config, config_of
from reconciler.targets.slinky.objects import container, key_refs, pod_of, resource, sidecar, template
from reconciler.workloads.objects import state_volume


def render(spec: ClusterSpec, borrowed: Borrowed | None) -> Rendered:
    sets, findings = node_sets(spec)
    config = config_of(spec, sets, borrowed or {}, findings)
    is_unseen = borrowed is None and names_in(spec.values.at("controller.etcConfigMap"))
    if is_unseen or not spec.settings.get("topology").is_null:
        findings = [each for each in findings if each.id != "topology-plugin-dropped"]
    files, volume = _config_map(spec, config), state_volume(spec)
    controller = _controller(spec, config, files, volume)
    pools = [workers.node_set(spec, each, findings) for each in sets]
    has_login = spec.values.at("login.enabled").data is not False
    # The webhook wants the ConfigMap before the Controller, and the operator an Accounting.
    sources = [
        (files, None),
        (volume, spec.given.at("controller.stateVolume").origin),
        *([(services.accounting(spec, findings), _at(spec, "accounting"))] if config.has_accounting else []),
        (controller, _at(spec, "controller")),
        (services.rest_api(spec, findings), _at(spec, "rest")),
        *((pool, each.origin) for pool, each in zip(pools, sets, strict=True)),
        *([(services.login_set(spec, findings), _at(spec, "login"))] if has_login else []),
    ]
    return Rendered(
        objects=[each for each, _ in sources],
        files=config.files,
        controller_image=controller["spec"]["slurmctld"]["image"],
        controller_pod=pod_of(controller, "slurmctld"),
        workers=[
            WorkerSet(
                name=each.name,
                image=pool["spec"]["slurmd"]["image"],
                conf=pool["spec"]["extraConf"],
                origin=each.origin,
                pod=pod_of(pool, "slurmd"),
                replicas=each.replicas,
            )
            for pool, each in zip(pools, sets, strict=True)
        ],
        findings=list(dict.fromkeys([*findings, *_without_effect(spec), *ignored_field_findings(spec)])),
        origins={(each["kind"], each["metadata"]["name"]): at for each, at in sources if at},
    )


def _at(spec: ClusterSpec, section: str) -> Origin | None:
    return spec.given.get(section).origin


def _config_map(spec: ClusterSpec, config: Config) -> Object:
    """Its name is fixed, since the name is in the controller's pod, which another would restart."""
    metadata = {
        "name": f"{spec.name}-files",
        "namespace": spec.namespace,
        "labels": {labels.CLUSTER: spec.name},
    }
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": config.own_files}


def _controller(spec: ClusterSpec, config: Config, files: Object, volume: Object) -> Object:
    values = spec.values.get("controller")
    slurmctld = container(spec, values, "slurmctld")
    borrowed = [name.text for key in BORROWING for name in names_in(spec.values.at(key))]
    fields = {
        "clusterName": config.cluster_name,
        **key_refs(spec),
        **({"accountingRef": {"name": spec.name}} if config.has_accounting else {}),
        "extraConf": config.extra_conf,
        "configFileRefs": [{"name": name} for name in dict.fromkeys([files["metadata"]["name"], *borrowed])],
        "slurmctld": slurmctld,
        "reconfigure": sidecar(slurmctld),
        "logfile": sidecar(slurmctld),
        "template": template(spec, values),
        "persistence": {"enabled": True, "existingClaim": volume["metadata"]["name"]},
    }
    if spec.slinky == "1.2":
        # Otherwise the operator restarts slurmctld at each change of slurm.conf.
        fields["inplaceReconfigure"] = values.at("watch.enabled").data is not False
    return resource(spec, "Controller", spec.name, fields)


def _without_effect(spec: ClusterSpec) -> Iterator[Finding]:
    release = spec.slinky
    for key in ("controller.replicas", "accounting.replicas"):
        if (replicas := spec.values.at(key)).origin and replicas.text != "1":
            yield warning(
                "no-effect", replicas.origin, f"{key} is always 1 on Slinky {release}.", "Remove it."
            )
    watch = spec.values.at("controller.watch.enabled")
    if watch.origin and watch.data is False and release != "1.2":
        message = f"On Slinky {release} a sidecar always watches the files."
        yield warning("no-effect", watch.origin, message, "Remove controller.watch.")
