"""Files of a tree as text."""

import posixpath
import re

from reconciler.findings import Finding, Origin, Refusal, error
from reconciler.slurm.files import SlurmFile
from reconciler.spec.tree import MAX_FILE_BYTES, Tree, TreeError, inside

MAX_FILES = 1000
_NOT_DELIVERED = (".gitkeep", ".gitignore", ".gitattributes", ".DS_Store")
_FILE_NAME = re.compile(r"[A-Za-z0-9._/-]+")
# SOPS writes this line in each of its formats: YAML, JSON, INI and dotenv.
_SOPS_MAC = re.compile(r'^[ \t]*+"?(?:sops_)?mac"? *+[:=] *+"?ENC\[AES256_GCM,', re.MULTILINE)


def path_from(folder: str, name: str, named_at: Origin) -> str:
    try:
        return inside(posixpath.join(folder, name))
    except TreeError as problem:
        fix = "Give a path relative to this file that stays inside the repository."
        raise Refusal(error("unreadable-file", named_at, f"{name} {problem}.", fix)) from None


def read_text(tree: Tree, path: str, named_at: Origin | None = None) -> str:
    """A file whose meaning counts, and which therefore can't be an encrypted one."""
    text = read_any_text(tree, path, named_at)
    if "ENC[" in text and (mac := _SOPS_MAC.search(text)):
        message = f"{path} is encrypted with SOPS, and slurmcd decrypts only the Secrets in secrets/."
        fix = "Move what is secret to a Secret in secrets/, refer to that by name, and decrypt the rest."
        raise Refusal(
            error("encrypted-file", Origin(path, text.count("\n", 0, mac.start()) + 1), message, fix)
        )
    return text


def read_any_text(tree: Tree, path: str, named_at: Origin | None = None) -> str:
    """The file without a byte order mark, and with LF line ends, since a CRLF script won't run."""
    try:
        content = tree.read(path)
        if len(content) > MAX_FILE_BYTES:
            raise TreeError(f"is larger than {MAX_FILE_BYTES >> 20} MiB")
    except TreeError as problem:
        fix = "Correct the path, or commit a text file there."
        raise Refusal(error("unreadable-file", named_at or Origin(path), f"{path} {problem}.", fix)) from None
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as problem:
        raise _not_text(path, problem.object.count(b"\n", 0, problem.start)) from None
    if "\0" in text:
        raise _not_text(path, text.count("\n", 0, text.index("\0")))
    return re.sub(r"\r\n?", "\n", text)


def _not_text(path: str, lines_before: int) -> Refusal:
    fix = "Save it as UTF-8. A binary file belongs in the image or on a volume."
    return Refusal(error("not-text", Origin(path, lines_before + 1), f"{path} is not UTF-8 text.", fix))


def list_files(tree: Tree, folder: str) -> list[str]:
    try:
        return tree.walk(folder)
    except TreeError as problem:
        fix = "Make it a plain folder inside the repository."
        raise Refusal(error("unreadable-file", Origin(folder), f"{folder} {problem}.", fix)) from None


def read_files(tree: Tree, folder: str) -> dict[str, SlurmFile]:
    """Everything below `folder`, by its path from there."""
    paths = list_files(tree, folder)
    if len(paths) > MAX_FILES:
        message = f"{folder} holds {len(paths)} files, and the limit is {MAX_FILES}."
        raise Refusal(error("too-large", Origin(folder), message, "Put them in the image or on a volume."))
    if folder in paths or (not paths and tree.fingerprint(folder) is not None):
        message = f"{folder} is not a folder that can be read inside the repository."
        raise Refusal(error("unreadable-file", Origin(folder), message, "Make it one, or remove it."))
    files, size = {}, 0
    findings: list[Finding] = []
    for path in paths:
        name = path.removeprefix(f"{folder}/")
        if posixpath.basename(name) in _NOT_DELIVERED:
            continue
        if not _FILE_NAME.fullmatch(name):
            message = f"The file name {name!r} has a character other than letters, digits and ._-"
            findings.append(error("bad-name", Origin(path), message, "Rename the file."))
            continue
        try:
            files[name] = SlurmFile.from_user(path, read_any_text(tree, path))
        except Refusal as refusal:
            findings += refusal.findings
            continue
        size += len(files[name].text)
        if size > MAX_FILE_BYTES:
            message = f"The files in {folder} come to more than {MAX_FILE_BYTES >> 20} MiB."
            raise Refusal(error("too-large", Origin(path), message, "Put them in the image or on a volume."))
    if findings:
        raise Refusal(*findings)
    return files
