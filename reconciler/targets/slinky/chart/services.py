"""Accounting, RestApi and LoginSets, and the objects that are none of Slinky's."""

import json

from reconciler.findings import warning
from reconciler.render import labels
from reconciler.render.rendered import Object
from reconciler.spec.value import Value
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.slinky.chart.printing import as_block, without_nulls
from reconciler.targets.slinky.chart.release import HelmRelease
from reconciler.targets.slinky.chart.workers import enabled

_THE_CHART_ITSELF = "`target: helm` runs the chart itself."


def add_accounting(release: HelmRelease) -> None:
    values = release.values.get("accounting")
    if values.get("external").data:
        fields = {"external": True, "externalConfig": without_nulls(values.get("externalConfig"))}
        release.add_resource("Accounting", release.name, values, fields)
        return
    lines = release.printer.settings(values, "extraConf", "extraConfMap")
    extra = as_block(lines, keeps_last_break=not release.since("1.2"))
    fields = {
        **release.key_refs,
        "extraConf": extra.text or None,
        "slurmdbd": release.container(values, "slurmdbd"),
        "template": release.template(values),
        **_given(values, "storageConfig", "service"),
    }
    release.add_resource("Accounting", release.name, values, fields)


def add_rest_api(release: HelmRelease) -> None:
    values = release.values.get("restapi")
    fields = {
        "controllerRef": {"name": release.name},
        "replicas": values.get("replicas").data,
        "slurmrestd": release.container(values, "slurmrestd", has_policy=release.since("1.1")),
        "template": release.template(values),
        **_given(values, "service"),
    }
    release.add_resource("RestApi", release.name, values, fields)
    if release.since("1.2") and (budget := values.get("pdb")).get("enabled").data:
        selector = {"matchLabels": {labels.NAME: "slurmrestd", labels.INSTANCE: release.name}}
        spec = {
            key: each
            for key in ("minAvailable", "maxUnavailable")
            if (each := budget.get(key).data) is not None
        }
        release.add(
            "policy/v1",
            "PodDisruptionBudget",
            f"{release.name}-restapi",
            budget,
            spec=spec | {"selector": selector},
        )


def add_login_sets(release: HelmRelease) -> None:
    sets = enabled(release, "loginsets")
    if len(sets) > 1 and not release.since("1.1"):
        message = (
            "Slinky 1.0's chart has a fault by which it makes only the last of several LoginSets. "
            "slurmcd makes them all."
        )
        at = release.printer.at(release.values.get("loginsets"))
        release.printer.findings.append(
            warning("differs-from-chart", at, message, "Set `enabled: false` on those that you don't want.")
        )
    for key, values in sets.items():
        name = f"{release.name}-login-{key}"
        if release.since("1.1"):
            sssd = release.sssd_ref
        else:
            sssd = {"name": f"{name}-sssd-conf", "key": "sssd.conf"}
            release.add_sssd_conf(sssd, values.get("sssdConf"))
        texts = {each: values.get(each) for each in ("extraSshdConfig", "rootSshAuthorizedKeys")}
        fields = {
            "controllerRef": {"name": release.name},
            "sssdConfRef": sssd,
            "replicas": values.get("replicas").data,
            "login": release.container(values, "login"),
            "initconf": release.container(values, "initconf"),
            "template": release.template(values),
            **{each: as_block(text.lines()).text for each, text in texts.items() if text.text},
            **_given(values, "service", *["strategy"] * release.since("1.1")),
        }
        release.add_resource("LoginSet", name, values, fields)


def add_priority_class(release: HelmRelease) -> None:
    values = release.values.get("priorityClass")
    if release.since("1.1") and values.get("enabled").data and values.get("create").data:
        fields = _given(values, "description", "preemptionPolicy") | {"value": values.get("value").data or 0}
        made = release.add("scheduling.k8s.io/v1", "PriorityClass", release.priority_class, values, **fields)
        del made["metadata"]["namespace"]


def add_extra_objects(release: HelmRelease) -> None:
    if not release.since("1.2"):
        return
    for name, each in release.values.at("vendor.google").entries.items():
        if each.data:
            message = f"slurmcd does not have the chart's patches for vendor.google.{name[:40]}."
            fix = f"Write their volumes and containers into the node set. {_THE_CHART_ITSELF}"
            release.error("not-supported", each, message, fix)
    for each in release.values.get("extraObjects").elements:
        found = without_nulls(each)
        if "{{" in json.dumps(found):
            message = "This object is a template, and slurmcd runs none."
            release.error("not-supported", each, message, f"Write its values out. {_THE_CHART_ITSELF}")
        elif not _is_an_object(each):
            message = "Each of extraObjects needs an apiVersion, a kind and metadata with a name."
            release.error("wrong-type", each, message, "Write it as a map, as for kubectl.")
        elif found["apiVersion"] == API and found["kind"] != "Token":
            message = (
                f"A {found['kind'][:40]} can't be among extraObjects, "
                "since slurmcd's checks would not see it."
            )
            release.error(
                "not-supported",
                each,
                message,
                f"Give it in the section of the values that is meant for it. {_THE_CHART_ITSELF}",
            )
        elif found["metadata"].get("namespace", release.spec.namespace) != release.spec.namespace:
            message = "This object is in another namespace than the cluster."
            release.error("not-supported", each, message, f"Apply it by other means. {_THE_CHART_ITSELF}")
        else:
            made = release.add(found["apiVersion"], found["kind"], found["metadata"]["name"], each)
            ours = made["metadata"]
            ours["labels"] = found["metadata"].get("labels", {}) | ours["labels"]
            made |= found | {"metadata": found["metadata"] | ours}


def _is_an_object(value: Value) -> bool:
    names = (value.at(key).data for key in ("apiVersion", "kind", "metadata.name"))
    are_plain = all(isinstance(each, str) and each and ".." not in each for each in names)
    has_labels_or_none = isinstance(value.at("metadata.labels").data, dict | None)
    return are_plain and "/" not in value.at("metadata.name").text and has_labels_or_none


def _given(values: Value, *keys: str) -> Object:
    return {key: found for key in keys if (found := without_nulls(values.get(key)))}
