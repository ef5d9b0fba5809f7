"""The Secrets of secrets/ on a live cluster: what would change, and writing it.

Their plain text is in the `Write`s made here and in no release. Targets never see them, so all have the same.
"""

import base64
from collections.abc import Iterator
from contextlib import contextmanager

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Outage
from reconciler.digest import digest
from reconciler.findings import Refusal, error, warning
from reconciler.kube import changes, pods
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render import labels
from reconciler.render.secrets import Sealed, sealed_in
from reconciler.spec.value import Value
from reconciler.sync.context import Attempt
from reconciler.sync.sops import decrypt

# On a Secret: a digest of the encrypted file that it was made from, which tells nothing of the values.
MADE_FROM = "slurmcd.io/sops"


def plan_secrets(attempt: Attempt) -> list[Write]:
    """Only those that need writing."""
    return [write for each in sealed_in(attempt.rendered) if (write := _plan(attempt, each))]


def write_secret(attempt: Attempt, write: Write) -> None:
    sealed = next(each for each in sealed_in(attempt.rendered) if each.name == write.ref.name)
    with _quoting_nothing(sealed):
        changes.apply(attempt.context.site.kube, write, {})


def _plan(attempt: Attempt, sealed: Sealed) -> Write | None:
    site, source = attempt.context.site, digest(sealed.ciphertext)
    ref = Ref("v1", "Secret", site.namespace, sealed.name)
    if live := site.kube.get(ref):
        _require_ours(site, sealed, live)
    seen = source, live["metadata"]["resourceVersion"] if live else ""
    if site.agreed.get(ref.identity) == seen:
        return None
    try:
        document = decrypt(sealed.ciphertext, sealed.origin, attempt.context.options.secrets)
    except (Refusal, Outage) as stop:
        if not (live and pods.annotation(live, MADE_FROM) == source):
            raise
        # It is in place, so the loss of a key need not stop commits, repairs or a rollback.
        [cause] = stop.findings if isinstance(stop, Refusal) else stop.findings(sealed.origin)
        message = f"{cause.message} So a change by hand to {ref} would not be repaired."
        attempt.warnings.append(warning("secret-unchecked", sealed.origin, message, cause.fix))
        return None
    with _quoting_nothing(sealed):
        write = changes.plan(site.kube, _object(site, sealed, document), live, {})
    if write.is_needed:
        return write
    site.agreed[ref.identity] = seen
    return None


def _require_ours(site: Site, sealed: Sealed, live: Object) -> None:
    if (owner := live["metadata"].get("labels", {}).get(labels.CLUSTER)) == site.name:
        return
    whose = f"belongs to cluster {owner}" if owner else "exists, and slurmcd did not make it"
    label = f"kubectl -n {site.namespace} label --overwrite secret {sealed.name} {labels.CLUSTER}={site.name}"
    fix = f"Give this one another name, or let slurmcd overwrite it by `{label}`."
    raise Refusal(error("object-claimed", sealed.origin, f"{Ref.of(live)} in {site.namespace} {whose}.", fix))


def _object(site: Site, sealed: Sealed, document: Value) -> Object:
    def texts(*path: str) -> dict[str, str]:
        return {key: each.text for key, each in document.get(*path).entries.items()}

    data = {key: "".join(text.split()) for key, text in texts("data").items()}
    for key, text in data.items():
        try:
            base64.b64decode(text, validate=True)
        except ValueError:
            message, fix = f"The value of {key} below data is not base64.", "Put plain text below stringData."
            raise Refusal(error("bad-secret", sealed.origin, message, fix)) from None
    # An apply would never remove a key that it was once given as stringData.
    data |= {key: base64.b64encode(text.encode()).decode() for key, text in texts("stringData").items()}
    metadata = {
        "name": sealed.name,
        "namespace": site.namespace,
        "labels": texts("metadata", "labels") | {labels.CLUSTER: site.name},
        "annotations": texts("metadata", "annotations") | {MADE_FROM: digest(sealed.ciphertext)},
    }
    whole = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
    whole["type"] = document.get("type").text or "Opaque"
    return whole | ({"immutable": True} if document.get("immutable").data else {})


@contextmanager
def _quoting_nothing(sealed: Sealed) -> Iterator[None]:
    """The API server's words, or those of a webhook or a policy, may quote the object."""
    try:
        yield
    except ApiError as answer:
        if answer.is_unanswered:
            raise
        message = f"Kubernetes answers HTTP {answer.status} to the writing of Secret/{sealed.name}."
        if not answer.is_refusal:
            raise ApiError(answer.status, message) from None
        fix = (
            "For its words, pipe `sops decrypt` into `kubectl apply --server-side --dry-run=server -f -`. "
            "To change a Secret's type, or one that is immutable, give it a new name."
        )
        raise Refusal(error("object-refused", sealed.origin, message, fix)) from None
