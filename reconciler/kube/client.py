"""The official client's credentials and transport, behind a few calls that take and give plain dicts.

Its generated models cost ten times as much as JSON, and its dynamic client drops arguments that it
doesn't know, `dryRun` among them, so neither is used.
"""

import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3
from kubernetes import client, config

from reconciler.findings import Trouble
from reconciler.kube import kubeconfig
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref

FIELD_MANAGER = "slurmcd"
Query = Iterable[tuple[str, str]]
_RETRIES = 5
_ESCAPED = re.compile("[\x7f-\uffff]")


class Kube:
    def __init__(self, configuration: Any, may_write: Callable[[], bool] = lambda: True) -> None:
        configuration.keep_alive = True
        configuration.connection_pool_maxsize = 32
        configuration.retries = False
        self.configuration = configuration
        self._pools = client.ApiClient(configuration).rest_client.pool_manager
        # Set by a 401: the client never rereads a token file or kubeconfig that has no expiry.
        self.stale = False
        self._may_write = may_write
        self._credentials: tuple[float, dict[str, str]] = (0, {})
        self._resources: dict[tuple[str, str], tuple[str, bool]] = {}

    def headers(self) -> dict[str, str]:
        """A token may rotate, but asking the client for it is slow, so an answer serves for a second."""
        if self._credentials[0] <= time.monotonic():
            found = {auth["key"]: auth["value"] for auth in self.configuration.auth_settings().values()}
            self._credentials = time.monotonic() + 1, found
        return dict(self._credentials[1])

    def require_leadership(self) -> None:
        if not self._may_write():
            raise Trouble("This replica is not the leader, so it changes nothing.")

    def request(
        self,
        method: str,
        path: str,
        *,
        body: Any = None,
        query: Query = (),
        content_type: str = "application/json",
        accept: str = "application/json",
        timeout: float = 20,
    ) -> Object:
        response = self._send(
            method, path, query, body, {"Content-Type": content_type, "Accept": accept}, timeout
        )
        try:
            answer: Object = json.loads(response.data)
        except (urllib3.exceptions.HTTPError, ValueError) as cause:
            raise self._unreachable(cause) from None
        return answer

    def stream(self, path: str, query: Query, timeout: float) -> Any:
        """The unread urllib3 response of a GET, for a watch. `timeout` is the longest silence."""
        return self._send("GET", path, query, None, {}, timeout)

    def _send(
        self, method: str, path: str, query: Query, body: Any, headers: dict[str, str], timeout: float
    ) -> Any:
        """A busy server sheds a request before it acts on it, so any may be sent again."""
        query, tries, end = list(query), 0, time.monotonic() + timeout
        while True:
            if method != "GET":
                self.require_leadership()
            try:
                return self._send_once(method, path, query, body, headers, timeout)
            except ApiError as answer:
                tries += 1
                if not answer.is_busy or tries > _RETRIES or time.monotonic() + answer.retry_after > end:
                    raise
                time.sleep(answer.retry_after)

    def _send_once(
        self, method: str, path: str, query: Query, body: Any, headers: dict[str, str], timeout: float
    ) -> Any:
        url = f"{self.configuration.host}{path}?{urlencode(list(query))}".removesuffix("?")
        try:
            headers = {"Accept": "application/json", "User-Agent": FIELD_MANAGER, **headers, **self.headers()}
            response = self._pools.urlopen(
                method,
                url,
                headers=headers,
                body=None if body is None else _encoded(body),
                timeout=urllib3.Timeout(connect=min(timeout, 5), read=timeout),
                preload_content=False,
            )
            if response.status < 300:
                return response
            text = response.data.decode(errors="replace")
        except (urllib3.exceptions.HTTPError, config.ConfigException, OSError) as cause:
            raise self._unreachable(cause) from None
        self.stale = response.status == 401
        try:
            answer = json.loads(text)
            message, details = answer["message"], answer.get("details")
        except (ValueError, KeyError, TypeError):
            message, details = f"HTTP {response.status} {text[:200]}", None
        wait = response.headers.get("Retry-After", "")
        raise ApiError(
            response.status,
            f"Kubernetes says: {message}",
            details=details,
            retry_after=int(wait) if wait.isdecimal() else 1,
        )

    def _unreachable(self, cause: BaseException) -> ApiError:
        while deeper := cause.__cause__:
            cause = deeper
        return ApiError(
            0,
            f"Kubernetes at {self.configuration.host} can't be reached: {cause}.",
            "Check the kubeconfig's context and the network.",
        )

    def resource(self, api_version: str, kind: str) -> tuple[str, bool]:
        """A kind's plural, and whether it lives in a namespace. A kind that isn't served is a 404."""
        if (api_version, kind) not in self._resources:
            for served in self.request("GET", _root(api_version))["resources"]:
                if "/" not in served["name"]:
                    self._resources[api_version, served["kind"]] = served["name"], served["namespaced"]
        if (api_version, kind) not in self._resources:
            raise ApiError(404, f"Kubernetes does not serve {kind} in {api_version}.")
        return self._resources[api_version, kind]

    def path(self, api_version: str, kind: str, namespace: str = "", name: str = "") -> str:
        plural, namespaced = self.resource(api_version, kind)
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{_root(api_version)}{scope}/{plural}/{name}".removesuffix("/")

    def get(self, ref: Ref) -> Object | None:
        try:
            return self.request("GET", self.path(*ref))
        except ApiError as error:
            if error.is_missing:
                return None
            raise

    def list(
        self,
        api_version: str,
        kind: str,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> list[Object]:
        accept = "application/json" + (";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1" * metadata_only)
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": "500"}
        found: list[Object] = []
        while True:
            page = self.request(
                "GET", self.path(api_version, kind, namespace), query=query.items(), accept=accept
            )
            found += [{**item, "apiVersion": api_version, "kind": kind} for item in page["items"] or ()]
            if not page["metadata"].get("continue"):
                return found
            query["continue"] = page["metadata"]["continue"]

    def create(self, wanted: Object) -> Object | None:
        """None if it is there already, in which case it is left as it is."""
        ref = Ref.of(wanted)
        try:
            return self.request("POST", self.path(ref.api_version, ref.kind, ref.namespace), body=wanted)
        except ApiError as error:
            if error.is_conflict:
                return None
            raise

    def has_namespace(self, name: str) -> bool:
        return self.get(Ref("v1", "Namespace", "", name)) is not None

    def ensure_namespace(self, name: str) -> None:
        if not self.has_namespace(name):
            self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    def store(self, wanted: Object) -> None:
        """Apply an object of slurmcd's own, making its namespace if need be."""
        try:
            self.apply(wanted)
        except ApiError as error:
            if not error.is_missing:
                raise
            self.ensure_namespace(wanted["metadata"]["namespace"])
            self.apply(wanted)

    def apply(self, wanted: Object, *, dry_run: bool = False) -> Object:
        # An apply refuses unknown fields even so. Validation would parse it again, only for keys given twice.
        query = [("fieldManager", FIELD_MANAGER), ("force", "true"), ("fieldValidation", "Ignore")]
        return self.request(
            "PATCH",
            self.path(*Ref.of(wanted)),
            body=wanted,
            query=[*query, ("dryRun", "All")] if dry_run else query,
            content_type="application/apply-patch+yaml",
        )

    def patch(self, ref: Ref, changes: Object) -> Object:
        """A merge patch. A resourceVersion or uid in its metadata is a precondition."""
        return self.request(
            "PATCH", self.path(*ref), body=changes, content_type="application/merge-patch+json"
        )

    def patch_status(self, ref: Ref, changes: Object) -> Object:
        """A strategic merge patch, which leaves alone the conditions that it does not name."""
        kind = "application/strategic-merge-patch+json"
        return self.request("PATCH", f"{self.path(*ref)}/status", body=changes, content_type=kind)

    def delete(self, ref: Ref, *, uid: str | None = None) -> None:
        """With `uid`, an object that has been replaced since it was read is left alone."""
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid}}
        try:
            self.request("DELETE", self.path(*ref), body=options)
        except ApiError as error:
            if not (error.is_missing or error.is_conflict):
                raise


def _encoded(body: Any) -> bytes:
    """JSON that means the same as YAML, which is how an apply is read.

    YAML forbids JSON's escape for a character past U+FFFF, and drops or refuses some others unless escaped.
    """
    return _ESCAPED.sub(
        lambda found: f"\\u{ord(found[0]):04x}", json.dumps(body, ensure_ascii=False)
    ).encode()


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


class Clients:
    """One `Kube` for each kubeconfig context. None is the current context, or the pod's own cluster."""

    def __init__(self, may_write: Callable[[], bool] = lambda: True, kubeconfig: Path | None = None) -> None:
        self._may_write = may_write
        self._kubeconfig = kubeconfig
        self._made: dict[str | None, Kube] = {}
        self._locks: dict[str | None, threading.Lock] = {}

    def get(self, context: str | None = None) -> Kube:
        # One lock a context, since a credential plugin may hang.
        with self._locks.setdefault(context, threading.Lock()):
            if context not in self._made or self._made[context].stale:
                self._made[context] = Kube(self._configuration(context), self._may_write)
            return self._made[context]

    def _configuration(self, context: str | None) -> Any:
        configuration = client.Configuration()
        paths = str(self._kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube" / "config")
        exists = any(Path(path).is_file() for path in paths.split(os.pathsep))
        if not exists and (context or "KUBERNETES_SERVICE_HOST" not in os.environ):
            raise Trouble(
                f"There is no kubeconfig at {paths}.",
                "Set KUBECONFIG, or try things out with `slurmcd lab run -- COMMAND`.",
            )
        try:
            if exists:
                kubeconfig.load(paths, context, configuration)
            else:
                config.load_incluster_config(configuration)
        except ApiError:
            raise
        except config.ConfigException as cause:
            raise Trouble(f"The kubeconfig at {paths} can't be used: {cause}.") from None
        except Exception as cause:
            # A YAML error would quote the file, which holds credentials.
            raise Trouble(f"The kubeconfig at {paths} is malformed ({type(cause).__name__}).") from None
        return configuration
