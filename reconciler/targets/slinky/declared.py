"""What cluster.yaml adds to Slinky's resources: a generated topology, users and accounts."""

from dataclasses import replace

from reconciler.components.render import ledger_of, without_accounting
from reconciler.findings import Finding, Origin, warning
from reconciler.render import labels
from reconciler.render.people import people_files, people_in
from reconciler.render.rendered import Object, Rendered
from reconciler.render.settings import Setting
from reconciler.slurm import conf
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.slinky.chart.render import files_config_map
from reconciler.targets.slinky.objects import controller_in
from reconciler.topology import generate, stored
from reconciler.topology.plan import CONF, YAML, plan_of


def with_topology(spec: ClusterSpec, rendered: Rendered) -> Rendered:
    """Only where it is asked for, since the operator has a way of its own, by annotations on Nodes."""
    asked = spec.settings.get("topology")
    if asked.is_null:
        return rendered
    if own := [name for name in (YAML, CONF) if name in rendered.files]:
        message = f"No topology is generated, since there is a {own[0]}."
        unused = warning("no-effect", asked.origin or spec.origin, message, "Remove one of the two.")
        return replace(rendered, findings=[*rendered.findings, unused])
    plugin = conf.effective(rendered.files).get("TopologyPlugin")
    plan, findings = plan_of(spec, Setting("TopologyPlugin", *_chosen(spec, plugin)))
    rendered = replace(rendered, findings=[*rendered.findings, *findings])
    if plan is None:
        return rendered
    plan = replace(plan, keeps_plugin=True)
    files, details = generate.with_topology(rendered.files, plan, {}), stored.details_of(plan, {})
    return with_topology_file(replace(rendered, files=files, details=rendered.details | details))


def _chosen(spec: ClusterSpec, line: conf.Directive | None) -> tuple[str, Origin | None]:
    """SUNK's default is the tree, and it is not written where there is no topology file yet."""
    given = spec.values.at("slurmConfig.TopologyPlugin")
    if line:
        return line.value, line.origin
    return ("topology/tree", None) if spec.release else (given.text, given.origin)


def with_topology_file(rendered: Rendered) -> Rendered:
    """With `files`' generated topology in the first ConfigMap of the Controller's files."""
    controller, objects = controller_in(rendered), rendered.objects
    if not controller["spec"].get("configFileRefs"):
        name, metadata = files_config_map(controller["metadata"]["name"]), controller["metadata"]
        ours = {labels.CLUSTER: metadata["labels"][labels.CLUSTER]}
        made: Object = {"apiVersion": "v1", "kind": "ConfigMap", "data": {}}
        made["metadata"] = {"name": name, "namespace": metadata["namespace"], "labels": ours}
        named = {**controller, "spec": controller["spec"] | {"configFileRefs": [{"name": name}]}}
        objects, controller = [made, *(named if each is controller else each for each in objects)], named
    home = ("ConfigMap", controller["spec"]["configFileRefs"][0]["name"])
    objects = [
        {**each, "data": each["data"] | {YAML: rendered.files[YAML].text}}
        if (each["kind"], each["metadata"]["name"]) == home
        else each
        for each in objects
    ]
    return replace(rendered, objects=objects)


def with_people(spec: ClusterSpec, rendered: Rendered) -> Rendered:
    """These reach no object: slurmcd takes them to the pods and the database itself."""
    findings: list[Finding] = []
    people, details, origins = people_in(spec, findings), dict(rendered.details), dict(rendered.origins)
    if people.users:
        details["users"] = {user.name: user.uid for user in people.users}
    if "accountingRef" not in controller_in(rendered)["spec"]:
        findings += without_accounting(spec)
    else:
        details["ledger"], places = ledger_of(spec, rendered.files, people, findings)
        origins |= places
    files = {**rendered.files, **people_files(people)}
    return replace(
        rendered, files=files, details=details, origins=origins, findings=rendered.findings + findings
    )
