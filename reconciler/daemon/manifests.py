"""The objects that run the daemon in a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

from reconciler.daemon import access
from reconciler.kube.ref import Object

NAME = "slurmcd"
PORT = 8080
SECRETS = "/etc/slurmcd"
_USER = 65532  # As in images/daemon/Dockerfile.
_RBAC = "rbac.authorization.k8s.io"
_LABELS = {"app.kubernetes.io/name": NAME}


@dataclass(frozen=True, kw_only=True)
class Installation:
    namespace: str
    image: str
    replicas: int
    # Where it may write. With none, everywhere.
    managed: Sequence[str]
    # For `slurmcd run`.
    arguments: Sequence[str]
    repo_from_secret: bool
    # Where it may bind Pods. "*" is everywhere.
    scheduled: Sequence[str] = ()

    def objects(self) -> list[Object]:
        home = self.namespace
        # Named for the namespace, so that two installations don't overwrite each other's.
        watch, manage = (f"{NAME}:{home}:{role}" for role in ("watch", "manage"))
        service = {"selector": _LABELS, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]}
        return [
            *(_object("v1", "Namespace", name) for name in dict.fromkeys([home, *self.managed])),
            _object("v1", "ServiceAccount", NAME, home),
            _object(f"{_RBAC}/v1", "Role", NAME, home, rules=access.at_home(NAME)),
            self._binding("Role", NAME, home),
            _object(f"{_RBAC}/v1", "ClusterRole", watch, rules=access.WATCH),
            self._binding("ClusterRole", watch),
            _object(f"{_RBAC}/v1", "ClusterRole", manage, rules=access.MANAGE),
            *(self._binding("ClusterRole", manage, namespace) for namespace in self.managed or [""]),
            *self._scheduling(),
            _object("v1", "Service", NAME, home, spec=service),
            _object("apps/v1", "Deployment", NAME, home, spec=self._deployment()),
        ]

    def _scheduling(self) -> list[Object]:
        if not self.scheduled:
            return []
        role = f"{NAME}:{self.namespace}:schedule"
        namespaces = [""] if "*" in self.scheduled else self.scheduled
        return [
            _object(f"{_RBAC}/v1", "ClusterRole", role, rules=access.SCHEDULE),
            *(self._binding("ClusterRole", role, namespace) for namespace in namespaces),
        ]

    def _binding(self, kind: str, role: str, namespace: str = "") -> Object:
        return _object(
            f"{_RBAC}/v1",
            "RoleBinding" if namespace else "ClusterRoleBinding",
            role,
            namespace,
            roleRef={"apiGroup": _RBAC, "kind": kind, "name": role},
            subjects=[{"kind": "ServiceAccount", "name": NAME, "namespace": self.namespace}],
        )

    def _deployment(self) -> Object:
        apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": _LABELS}}
        pod = {
            "serviceAccountName": NAME,
            # A Service named slurmcd would otherwise add variables that begin with SLURMCD_.
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER,
                "runAsGroup": _USER,
                "fsGroup": _USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "affinity": {
                "podAntiAffinity": {
                    "preferredDuringSchedulingIgnoredDuringExecution": [
                        {"weight": 100, "podAffinityTerm": apart}
                    ]
                }
            },
            "containers": [self._container()],
            "volumes": [
                {"name": "tmp", "emptyDir": {}},
                {"name": "secrets", "secret": {"secretName": NAME, "optional": True, "defaultMode": 0o440}},
            ],
        }
        return {
            "replicas": self.replicas,
            "selector": {"matchLabels": _LABELS},
            "template": {"metadata": {"labels": _LABELS}, "spec": pod},
        }

    def _container(self) -> Object:
        fixed = [
            f"--listen=0.0.0.0:{PORT}",
            f"--secrets={SECRETS}",
            "--cache=/tmp/cache",
            "--log-format=json",
        ]
        env: list[Object] = [{"name": "SLURMCD_NAMESPACE", "value": self.namespace}]
        if self.repo_from_secret:
            env.append({"name": "SLURMCD_REPO", "valueFrom": {"secretKeyRef": {"name": NAME, "key": "repo"}}})
        return {
            "name": NAME,
            "image": self.image,
            # Kubernetes would expand $(NAME), and reads $$ as $.
            "args": ["run", "--leader-elect", *fixed, *(each.replace("$", "$$") for each in self.arguments)],
            "env": env,
            "ports": [{"name": "http", "containerPort": PORT}],
            "startupProbe": _probe("/healthz", period=2, failures=60),
            "livenessProbe": _probe("/healthz", period=10, failures=6),
            "readinessProbe": _probe("/readyz", period=3, failures=3),
            "resources": {"requests": {"cpu": "100m", "memory": "192Mi"}, "limits": {"memory": "1Gi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [
                {"name": "tmp", "mountPath": "/tmp"},
                {"name": "secrets", "mountPath": SECRETS, "readOnly": True},
            ],
        }


def _probe(path: str, period: int, failures: int) -> Object:
    return {
        "httpGet": {"path": path, "port": "http"},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }


def _object(api_version: str, kind: str, name: str, namespace: str = "", **body: object) -> Object:
    metadata: Object = {"name": name} | ({"namespace": namespace} if namespace else {})
    if kind != "Namespace":
        metadata["labels"] = _LABELS
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
