"""Which of Slurm's files a text is, whatever the file is called."""

import re
from collections import Counter
from collections.abc import Sequence

from reconciler.checks.lines import KEYED_FILES, fits
from reconciler.slurm.conf import Directive, parse
from reconciler.slurm.files import SlurmFile

CHECKED_FILES = (*KEYED_FILES, "plugstack.conf", "topology.yaml")
# Slurm's other files, with how some of their keys start. slurm.conf's rules would refuse every line.
UNCHECKED_FILES = {
    "acct_gather.conf": "EnergyIPMI|ProfileHDF5|ProfileInfluxDB|InfinibandOFED|SysfsInterfaces",
    "burst_buffer.conf": "AllowUsers|DenyUsers|Directive|GetSysState|Stage(?:In|Out)Timeout",
    "helpers.conf": "Feature|Helper|MutuallyExclusive|BootTime|ExecTime|AllowUserBoot",
    "job_container.conf": "AutoBasePath|BasePath|InitScript|CloneNS",
    "mpi.conf": "PMIx",
    "oci.conf": "RunTime|ContainerPath|CreateEnvFile|EnvExclude",
    "knl.conf": "",
    "knl_generic.conf": "",
    "nss_slurm.conf": "",
    "namespace.yaml": "",
    "resources.yaml": "",
}
_NAMES = "|".join(map(re.escape, (*CHECKED_FILES, *UNCHECKED_FILES)))
_KNOWN_NAME = re.compile(rf"({_NAMES})(?:[._~-].*)?", re.IGNORECASE)
_PLUGIN_LINE = re.compile(r"(?:required|optional)\s+\S+\.so\b")
_TEMPLATE_LOGIC = re.compile(r"\{[{%#]|<%|[%$]\{|[%}]\}|%>")
_ENOUGH = 32_768  # Characters by which to tell.


def kind_by_name(name: str) -> str | None:
    """gres.conf, for gres.conf itself and for such names as gres.conf.example."""
    match = _KNOWN_NAME.fullmatch(name)
    return match[1].lower() if match else None


def kind_by_content(file: SlurmFile, name: str = "") -> str | None:
    """The file that would take most of these lines, or None if hardly any is Slurm's. `name` breaks a tie."""
    lines = _lines(file)
    votes = Counter(kind for line in lines for kind in _kinds_that_take(line))
    if not votes or max(votes.values()) * 4 <= len(lines):
        return None
    hinted = [kind for kind in CHECKED_FILES[1:] if kind.partition(".")[0] in name.lower()]
    return max((*hinted, *CHECKED_FILES, *UNCHECKED_FILES), key=lambda kind: votes[kind])


def is_foreign(file: SlurmFile) -> bool:
    """Whether it is plainly something else than a Slurm file with a few mistakes."""
    lines = _lines(file)
    is_script = file.text.startswith("#!/") and any(line.rest for line in lines)
    return is_script or (
        len(lines) >= (3 if all(line.key for line in lines) else 2) and not kind_by_content(file)
    )


def _lines(file: SlurmFile) -> Sequence[Directive]:
    lines = parse(SlurmFile(file.text[:_ENOUGH].removeprefix("\ufeff")))
    return [line for line in lines if line.key or not _TEMPLATE_LOGIC.search(line.text)]


def _kinds_that_take(line: Directive) -> list[str]:
    if line.is_include:
        return [*KEYED_FILES, "plugstack.conf"]
    if not line.key:
        return ["plugstack.conf"] if _PLUGIN_LINE.match(line.rest) else []
    keys = [key for key, _ in line.pairs]
    exact = [kind for kind in KEYED_FILES if fits(keys, kind)]
    own = keys[-1] if line.key.lower() == "nodename" else line.key
    other = [kind for kind, starts in UNCHECKED_FILES.items() if starts and re.match(f"(?i){starts}", own)]
    return exact or other or [kind for kind in KEYED_FILES if fits(keys[:1], kind)]
