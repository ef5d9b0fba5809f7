"""secrets/*.yaml: Kubernetes Secrets that SOPS has encrypted, as far as they can be read with no key.

No finding here quotes a value, or a key that has none: in a mistyped file, either may be the password.
"""

import json
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from reconciler.digest import digest
from reconciler.findings import Finding, Origin, Refusal, error, warning
from reconciler.spec.text import list_files, read_any_text
from reconciler.spec.tree import Tree
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import parse_documents

FOLDER = "secrets"
MAX_FILES = 100
ENCRYPT = "sops encrypt --in-place --encrypted-regex '^(data|stringData)$'"
PARTS = ("data", "stringData")

_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable", *PARTS, "sops")
_ENCRYPTED = re.compile(r"ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:(\w+)\]", re.ASCII)
_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_KEY = re.compile(r"[\w.-]{1,253}", re.ASCII)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# All that sops is shown of its own section. The rest names key services, which it would call.
_FOR_AGE = (
    *("age", "lastmodified", "mac", "mac_only_encrypted", "version"),
    *("encrypted_regex", "encrypted_suffix", "unencrypted_regex", "unencrypted_suffix"),
)


@dataclass(frozen=True, kw_only=True)
class EncryptedSecret:
    name: str
    # Empty if the file names none.
    namespace: str
    # By name, each with a digest of its encrypted value. `sops edit` leaves those of the other keys alone.
    keys: dict[str, str]
    # The line of its name.
    origin: Origin
    # Its whole file as JSON, since the MAC covers it all, but for comments and for keys other than age's.
    ciphertext: str


# By path from the folder secrets/.
SecretFiles = dict[str, EncryptedSecret]


def read_secrets(tree: Tree, folder: str, but: Collection[str] = ()) -> tuple[SecretFiles, list[Finding]]:
    """Those of a cluster's or a base's folder, and warnings. `but` has files that are read as values."""
    top = posixpath.join(folder, FOLDER)
    paths = [each for each in list_files(tree, top) if each not in but]
    if len(paths) > MAX_FILES:
        message = f"{top} holds {len(paths)} files, and the limit is {MAX_FILES}."
        raise Refusal(error("too-large", Origin(top), message, "Put more keys in fewer Secrets."))
    files, errors, warnings = SecretFiles(), [], []
    for path in paths:
        is_aside = posixpath.basename(path).startswith(".") or path.endswith(".md")
        is_read = path.endswith((".yaml", ".yml")) and not is_aside
        if not (is_read or is_aside):
            message, fix = "In secrets/, only *.yaml and *.yml are read.", "Rename the file, or remove it."
            warnings.append(warning("no-effect", Origin(path), message, fix))
        try:
            secret = _secret_in(path, read_any_text(tree, path))
            files |= {path.removeprefix(f"{top}/"): secret} if is_read else {}
        except Refusal as refusal:
            # Such as a decrypted copy that an editor has left.
            errors += [each for each in refusal.findings if is_read or each.id == "secret-in-git"]
    if errors:
        raise Refusal(*errors)
    return files, warnings


def misplaced(secrets: Iterable[EncryptedSecret], namespace: str) -> Iterator[Finding]:
    """What is wrong only once a cluster's files and its bases' are put together."""
    first: dict[str, Origin] = {}
    for each in secrets:
        if each.namespace not in ("", namespace):
            message = f"{each.name} is for the namespace {each.namespace}, and the cluster is in {namespace}."
            fix = "Remove metadata.namespace with `sops edit`."
            yield error("secret-namespace", each.origin, message, fix)
        if (other := first.setdefault(each.name, each.origin)) != each.origin:
            message = f"{other} has a Secret named {each.name} too."
            fix = "Keep one. To replace a base's, give the file the same name as the base's."
            yield error("secret-name-taken", each.origin, message, fix)


def _secret_in(path: str, text: str) -> EncryptedSecret:
    documents, found = parse_documents(path, text)
    # What a key given twice hides would escape every rule below.
    errors = [
        error("bad-secret", Origin(path, each.line), "This key is given twice.", "Keep one.")
        for each in found
        if each.id == "duplicate-key"
    ]
    document, *others = documents or [Value({}, "", Origin(path))]
    errors += [fault for each in (document, *others) for fault in _first_faults(each)]
    if others:
        message, fix = "A second document starts here.", "Give each Secret a file of its own."
        errors.append(error("bad-secret", _at(others[0]), message, fix))
    if errors:
        raise Refusal(*errors)
    return EncryptedSecret(
        name=document.at("metadata.name").text,
        namespace=document.at("metadata.namespace").text,
        keys={key: digest(value.text) for key, value in _values(document)},
        origin=_at(document.at("metadata.name")),
        ciphertext=json.dumps(_for_age(document), ensure_ascii=False),
    )


def _for_age(document: Value) -> object:
    whole = document.plain()
    return whole | {"sops": {key: each for key, each in whole["sops"].items() if key in _FOR_AGE}}


def _first_faults(document: Value) -> list[Finding]:
    """Each rule takes for granted that those before it are met."""
    for rule in (_no_secret, _in_the_clear, _badly_encrypted, _malformed):
        if faults := [*rule(document)]:
            return faults
    return []


def _no_secret(document: Value) -> Iterator[Finding]:
    for key, value in document.entries.items():
        if key not in (*PARTS, "sops") and "ENC[AES256_GCM," in str(value.plain()):
            message = "This field is encrypted, and only the values below data and stringData may be."
            yield error("bad-secret", _at(value), message, f"Decrypt the file, then run `{ENCRYPT}` on it.")
            return
    if (document.get("apiVersion").text, document.get("kind").text) != ("v1", "Secret"):
        message = "secrets/ is for Kubernetes Secrets, with `apiVersion: v1` and `kind: Secret`."
        yield error("not-a-secret", _at(document.get("kind"), document), message, "Move this elsewhere.")
    for part in map(document.get, PARTS):
        if not (part.is_null or isinstance(part.data, dict)):
            message = "data and stringData must each be a map."
            yield error("bad-secret", _at(part), message, "Write one name and its value on each line.")


def _in_the_clear(document: Value) -> Iterator[Finding]:
    how = (
        "Remove it, and add it with `sops edit`" if document.get("sops").entries else f"Run `{ENCRYPT}` on it"
    )
    leaked = "If it has been committed, treat it as leaked."
    for _, value in _values(document):
        # sops leaves an empty text as it is.
        if value.data != "" and not _ENCRYPTED.fullmatch(value.text):
            yield error("secret-in-git", _at(value), "This value is not encrypted.", f"{how}. {leaked}")
    if (copy := document.get("metadata", "annotations", _LAST_APPLIED)).text:
        message = "This annotation of kubectl's is a copy of the values, and is not encrypted."
        yield error("secret-in-git", _at(copy), message, f"Remove it with `sops edit`. {leaked}")


def _badly_encrypted(document: Value) -> Iterator[Finding]:
    sops = document.get("sops")
    if not _ENCRYPTED.fullmatch(sops.get("mac").text):
        message = "The `sops` section is missing or has no MAC, so this can't be decrypted."
        yield error("bad-secret", _at(sops, document), message, f"Make the file with `{ENCRYPT}`.")
    elif not sops.get("age").elements:
        message = "This is not encrypted for an age key. slurmcd uses no other kind, and no key groups."
        fix = "Add the daemon's public key to .sops.yaml, and run `sops updatekeys` on the file."
        yield error("bad-secret", _at(sops), message, fix)


def _malformed(document: Value) -> Iterator[Finding]:
    def fault(at: Origin, message: str, fix: str) -> Finding:
        return error("bad-secret", at, message, f"{fix} with `sops edit`.")

    for key, value in document.entries.items():
        if key not in _FIELDS:
            yield fault(_at(value), f"A Secret has no such field, only {', '.join(_FIELDS)}.", "Remove it")
    if not _NAME.fullmatch((name := document.at("metadata.name")).text):
        message = "metadata.name must be up to 253 lower-case letters, digits, inner hyphens and dots."
        yield fault(_at(name, document), message, "Set it")
    for marks in (document.get("metadata", key) for key in ("labels", "annotations")):
        are_texts = all(isinstance(each.data, str) for each in marks.entries.values())
        if not (marks.is_null or (isinstance(marks.data, dict) and are_texts)):
            yield fault(_at(marks), "Labels and annotations must be maps of text.", "Quote their values")
    for key, value in _values(document):
        if not _KEY.fullmatch(key):
            yield fault(_at(value), "A key may hold only letters, digits and ._-", "Rename it")
        elif (found := _ENCRYPTED.fullmatch(value.text)) and found[1] != "str":
            message = f"YAML took this value for {found[1]}, which may have changed it: 0123 becomes 83."
            yield fault(_at(value), message, "Type it again, in quotes,")


def _values(document: Value) -> list[tuple[str, Value]]:
    return [pair for part in PARTS for pair in document.get(part).entries.items()]


def _at(*values: Value) -> Origin:
    return next(each.origin for each in values if each.origin)
