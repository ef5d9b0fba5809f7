"""The default StorageClass's provisioner: a folder on the pod's node, for as long as its claim lasts."""

import json
import subprocess
import time
from typing import Any

from conformance.lab.programs import run, say, succeeds
from reconciler.findings import Trouble

_PROVISIONER = "slurmcd.io/host-path"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
_NODE = "volume.kubernetes.io/selected-node"


def _annotation(item: dict[str, Any], name: str) -> str:
    return str(item["metadata"].get("annotations", {}).get(name, ""))


def _provide(claim: dict[str, Any]) -> None:
    metadata, node = claim["metadata"], _annotation(claim, _NODE)
    path = f"/var/lab-volumes/{metadata['uid']}"
    # Open to any user, as kind's own are. The cgroup v2 guest is no container, so there kubelet makes it.
    succeeds("docker", "exec", node, "mkdir", "--parents", "--mode=777", path)
    on_the_node = {
        "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]
    }
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {
            "name": f"pvc-{metadata['uid']}",
            "annotations": {_PROVISIONED_BY: _PROVISIONER, _NODE: node},
        },
        "spec": {
            "storageClassName": claim["spec"]["storageClassName"],
            "accessModes": claim["spec"]["accessModes"],
            "persistentVolumeReclaimPolicy": "Delete",
            "capacity": {"storage": claim["spec"]["resources"]["requests"]["storage"]},
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "hostPath": {"path": path, "type": "DirectoryOrCreate"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [on_the_node]}},
        },
    }
    run("kubectl", "create", "--validate=false", "--filename=-", stdin=json.dumps(volume))


def _remove(volume: dict[str, Any]) -> None:
    succeeds("docker", "exec", _annotation(volume, _NODE), "rm", "-rf", volume["spec"]["hostPath"]["path"])
    run("kubectl", "delete", "persistentvolume", volume["metadata"]["name"], "--wait=false")


def _reconcile() -> None:
    items = json.loads(run("kubectl", "get", "pv,pvc", "--all-namespaces", "--output=json"))["items"]
    claims = {item["metadata"]["uid"]: item for item in items if item["kind"] == "PersistentVolumeClaim"}
    volumes = {
        item["metadata"]["name"].removeprefix("pvc-"): item
        for item in items
        if _annotation(item, _PROVISIONED_BY) == _PROVISIONER
    }
    for uid, claim in claims.items():
        is_ours = _annotation(claim, "volume.kubernetes.io/storage-provisioner") == _PROVISIONER
        if is_ours and _annotation(claim, _NODE) and uid not in volumes:
            _provide(claim)
    for uid in volumes.keys() - claims.keys():
        if volumes[uid]["spec"]["persistentVolumeReclaimPolicy"] != "Retain":
            _remove(volumes[uid])


def _serve() -> None:
    watching = ["kubectl", "get", "pvc", "--all-namespaces", "--watch", "--output=name"]
    while True:
        with subprocess.Popen(watching, stdout=subprocess.PIPE, bufsize=0) as watch:
            try:
                _reconcile()
                while watch.stdout and watch.stdout.read(65536):  # One pass answers all changes so far.
                    _reconcile()
            except Trouble as trouble:
                say(str(trouble))
            finally:
                watch.kill()
        time.sleep(1)


if __name__ == "__main__":
    _serve()
