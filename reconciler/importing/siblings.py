"""The files beside a slurm.conf."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from reconciler.findings import Origin, Refusal, error
from reconciler.importing.result import Imported
from reconciler.render.settings import Setting, conf_line
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.keys import keys_of
from reconciler.spec.text import list_files, read_text
from reconciler.spec.tree import Tree
from reconciler.spec.yamlfile import NO_BREAK_SPACE

_COPIED = (
    *("acct_gather.conf", "burst_buffer.conf", "helpers.conf", "job_container.conf", "mpi.conf", "oci.conf"),
    *("plugstack.conf", "namespace.yaml", "burst_buffer.lua", "cli_filter.lua", "job_submit.lua"),
)
_BY_LABELS = ("it names hosts", "Set compute.generateTopology, which follows the labels of Nodes.")
_NOT_COPIED = {
    "slurmdbd.conf": ("the cluster goes on using your slurmdbd", "To run one in it, enable accounting."),
    "topology.conf": _BY_LABELS,
    "topology.yaml": _BY_LABELS,
}


class Folder:
    """The folder of a slurm.conf, which stands for /etc/slurm. Only files that Slurm reads are opened."""

    def __init__(self, tree: Tree, shown: Callable[[str], str]) -> None:
        self._tree, self.shown = tree, shown
        self.files: dict[str, SlurmFile] = {}

    def has(self, name: str) -> bool:
        return self._tree.fingerprint(name) is not None

    def load(self, name: str) -> SlurmFile:
        if name not in self.files:
            self.files[name] = SlurmFile.from_user(self.shown(name), read_text(self._tree, name))
        return self.files[name]

    def directives(self, name: str, imported: Imported) -> list[conf.Directive]:
        """With those of its Includes."""
        self.load(name)
        while wanted := [path for _, path in conf.read(self.files, name).missing if self.has(path)]:
            for path in wanted:
                self.load(path)
        reading, at = conf.read(self.files, name), Origin(self.shown(name))
        for line, _ in reading.missing:
            fix = "Put a copy beside slurm.conf, and import again."
            imported.left_out(line.origin or at, f"{line.value} is not in this folder.", fix)
        for line in reading.endless:
            imported.left_out(line.origin or at, f"{line.value} includes itself, or is nested too deeply.")
        for line in reading.directives:
            if NO_BREAK_SPACE in conf.split_comment(line.text)[0]:
                message = "This line has a no-break space (U+00A0), which Slurm takes for a letter."
                raise Refusal(error("invisible-character", line.origin or at, message, "Retype its spaces."))
            if line.rest or not line.key:
                # Not quoted, since it may be a password.
                what = "the end of this line" if line.key else "this line"
                imported.left_out(line.origin or at, f"Slurm can't read {what}.", "Write Key=Value.")
        return [line for line in reading.directives if line.key and not line.is_include]

    def matching(self, pattern: str) -> list[str]:
        """A Prolog may be a pattern."""
        if "*" not in pattern:
            return [pattern] if self.has(pattern) else []
        folder = pattern.partition("*")[0].rpartition("/")[0]
        return [name for name in list_files(self._tree, folder) if fnmatchcase(name, pattern)]


def copy_siblings(folder: Folder, imported: Imported) -> None:
    for name in filter(folder.has, _COPIED):
        file, at = folder.load(name), Origin(folder.shown(name))
        is_conf = name.endswith(".conf")
        imported.files[f"files/{name}"] = imported.without_passwords(file, at) if is_conf else file.text
    for name in filter(folder.has, _NOT_COPIED):
        why, fix = _NOT_COPIED[name]
        imported.left_out(Origin(folder.shown(name)), f"{name} is left out: {why}.", fix)
    if folder.has("gres.conf"):
        _copy_gres(folder, imported)


def copy_scripts(folder: Folder, view: conf.Effective, release: str, imported: Imported) -> None:
    for name, key in keys_of(release).items():
        for line in view.all(name) if key.type == "program" else ():
            found = folder.matching(conf.include_path(line.value))
            imported.files |= {f"files/{path}": folder.load(path).text for path in found}
            if line.origin and line.value and not found:
                fix = f"Put it in the image, or in files/ and name it as {conf.CONF_DIR}/NAME."
                imported.left_out(line.origin, f"{key.name} is kept, but not the program that it names.", fix)


def _copy_gres(folder: Folder, imported: Imported) -> None:
    lines = folder.directives("gres.conf", imported)
    kept = [line for line in lines if "nodename" not in (key.lower() for key, _ in line.pairs)]
    if for_hosts := [line for line in lines if line not in kept]:
        message = f"{len(for_hosts)} of the lines of gres.conf are for hosts by name."
        fix = "NVIDIA's GPUs are detected. Describe anything else in files/gres.conf."
        imported.left_out(for_hosts[0].origin or Origin("gres.conf"), message, fix)
    texts = [conf_line(*(Setting(*pair) for pair in line.pairs)) for line in kept]
    lost_gpus = any(line.option("Name") == "gpu" for line in for_hosts)
    if texts and lost_gpus and all(line.key.lower() != "autodetect" for line in kept):
        texts.insert(0, "AutoDetect=nvidia")
    if texts:
        imported.files["files/gres.conf"] = "".join(f"{text}\n" for text in texts)
