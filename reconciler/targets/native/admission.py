"""Whether a StatefulSet's new pod could start. Kubernetes tells only once the old one is gone."""

from reconciler.cluster.site import Site
from reconciler.cluster.stops import refused_object
from reconciler.findings import Origin, Refusal, error
from reconciler.kube.errors import ApiError
from reconciler.kube.needs import unmet
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.render.secrets import sealed_in
from reconciler.targets.native.assets import own_secrets


def require_startable(site: Site, rendered: Rendered, stateful_set: Object) -> None:
    ref, template = Ref.of(stateful_set), stateful_set["spec"]["template"]
    at = rendered.origins.get((ref.kind, ref.name), site.origin)
    _try_pod(site, ref, template, at)
    ours = {(each["kind"], each["metadata"]["name"]) for each in rendered.objects}
    ours |= {("Secret", name) for name in own_secrets(site.name, rendered)}
    ours |= {("Secret", each.name) for each in sealed_in(rendered)}
    if missing := [*dict.fromkeys(unmet(site.kube, site.namespace, template["spec"], ours))]:
        message = f"The pods of {ref.name} could not start: there is no {', and no '.join(missing[:5])}."
        fix = f"Create that in the namespace {site.namespace}, and the commit goes on. Or correct the name."
        raise Refusal(error("missing-object", at, message, fix))


def _try_pod(site: Site, ref: Ref, template: Object, at: Origin) -> None:
    metadata = {**template["metadata"], "generateName": f"{ref.name}-"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
    try:
        path = site.kube.path("v1", "Pod", ref.namespace)
        site.kube.request("POST", path, body=pod, query=[("dryRun", "All")])
    except ApiError as answer:
        # The old pod still counts against a quota.
        if answer.is_refusal and not answer.is_over_quota:
            raise Refusal(refused_object(ref, at, answer)) from None
