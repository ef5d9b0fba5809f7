"""Loading a kubeconfig. The client would only log a credential plugin's failure, and wait for it for ever."""

import json
import subprocess
import sys
from datetime import datetime
from typing import Any

from kubernetes.config import ConfigException
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import FileOrData, KubeConfigLoader, KubeConfigMerger

from reconciler.kube.errors import ApiError

PLUGIN_SECONDS = 30


def load(paths: str, context: str | None, configuration: Any) -> None:
    merged = KubeConfigMerger(paths).config
    if merged is None:
        raise ConfigException("it is empty")
    _Loader(merged, context, config_base_path=None).load_and_set(configuration)


class _Loader(KubeConfigLoader):  # type: ignore[misc]
    def _load_from_exec_plugin(self) -> bool | None:
        if "exec" not in self._user:
            return None
        status = _ask(
            ExecProvider(self._user["exec"], self._get_base_path(self._cluster.path), self._cluster)
        )
        if "token" in status:
            self.token = f"Bearer {status['token']}"
        else:
            self.cert_file, self.key_file = (
                FileOrData(status, None, key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        if "expirationTimestamp" in status:
            self.expiry = datetime.fromisoformat(status["expirationTimestamp"])
        return True


def _ask(plugin: Any) -> dict[str, str]:
    """At a terminal it may ask its user to log in, and then gets as long as that takes."""
    is_attended = sys.stdin.isatty() and sys.stdout.isatty()
    request: dict[str, Any] = {"interactive": is_attended}
    if plugin.cluster:
        extensions = {each["name"]: each["extension"] for each in plugin.cluster.value.get("extensions", [])}
        request["cluster"] = plugin.cluster.value | {
            "config": extensions.get("client.authentication.k8s.io/exec")
        }
    info = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": request})
    try:
        done = subprocess.run(
            plugin.args,
            cwd=plugin.cwd,
            env=plugin.env | {"KUBERNETES_EXEC_INFO": info},
            stdin=None if is_attended else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if is_attended else subprocess.PIPE,
            errors="replace",
            timeout=None if is_attended else PLUGIN_SECONDS,
            check=True,
        )
        status: dict[str, str] = json.loads(done.stdout)["status"]
        if "token" in status or (status["clientCertificateData"] and status["clientKeyData"]):
            return status
        why = "gave no credentials"
    except subprocess.TimeoutExpired:
        why = f"did not answer in {PLUGIN_SECONDS} s"
    except subprocess.CalledProcessError as failed:
        why = f"ended with {failed.returncode}: {' '.join((failed.stderr or '').split())[-400:]}"
    except OSError as cause:
        why = f"can't be run: {cause.strerror}"
    except (ValueError, KeyError, TypeError):
        # What it printed may hold a token.
        why = "gave no credentials"
    message = f"The kubeconfig's credential plugin {plugin.args[0]} {why.rstrip('.: ')}."
    raise ApiError(0, message, "Mend that. A daemon keeps trying by itself.")
