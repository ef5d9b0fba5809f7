"""The programs that slurm.conf names, and where each runs."""

from dataclasses import dataclass, replace
from typing import Literal

from reconciler.findings import Origin
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles

Place = Literal["controller", "worker"]

_KEYS: dict[Place, tuple[str, ...]] = {
    "controller": (
        "PrologSlurmctld",
        "EpilogSlurmctld",
        "ResvProlog",
        "ResvEpilog",
        "SuspendProgram",
        "ResumeProgram",
        "ResumeFailProgram",
        "SlurmctldPrimaryOnProg",
        "SlurmctldPrimaryOffProg",
        "MailProg",
    ),
    "worker": (
        "Prolog",
        "Epilog",
        "TaskProlog",
        "TaskEpilog",
        "HealthCheckProgram",
        "UnkillableStepProgram",
        "RebootProgram",
    ),
}


@dataclass(frozen=True, slots=True)
class Script:
    key: str
    path: str  # As written. For Prolog and Epilog it may be a glob.
    runs_on: Place
    origin: Origin | None

    @property
    def is_delivered(self) -> bool:
        """Whether it is one of the cluster's own files, rather than a part of an image or a volume."""
        return not conf.include_path(self.path).startswith("/")


def scripts_in(files: SlurmFiles) -> list[Script]:
    config = conf.effective(files)
    scripts = []
    for place, keys in _KEYS.items():
        for key in keys:
            for line in config.all(key):
                script = Script(key, line.value, place, line.origin)
                if key == "RebootProgram":  # The only one that takes arguments.
                    script = replace(script, path=line.value.partition(" ")[0])
                    if "reboot_from_controller" in config.value("SlurmctldParameters").lower():
                        script = replace(script, runs_on="controller")
                scripts.append(script)
    if config.value("JobCompType") == "jobcomp/script" and (location := config.get("JobCompLoc")):
        scripts.append(Script("JobCompLoc", location.value, "controller", location.origin))
    return [script for script in scripts if script.path]


def on_workers(files: SlurmFiles) -> list[Script]:
    """With those that srun runs, as it does there in a batch job."""
    config = conf.effective(files)
    return [each for each in scripts_in(files) if each.runs_on == "worker"] + [
        Script(key, line.value, "worker", line.origin)
        for key in ("SrunProlog", "SrunEpilog")
        for line in config.all(key)
        if line.value
    ]


def new_beyond_reach(before: SlurmFiles, after: SlurmFiles) -> list[Script]:
    """The new ones that an old worker can't be spared by keeping its /etc/slurm as it is.

    They are on an image or a volume; or have a bare name, and so slurmctld sends them; or take the place of
    one that it has, which would then not run.
    """

    def version(script: Script, files: SlurmFiles) -> tuple[str, str, str]:
        return script.key, script.path, files[script.path].text if script.path in files else ""

    was, now = ([*on_workers(files), *_required_plugins(files)] for files in (before, after))
    had, named = {version(each, before) for each in was}, {(each.key, each.path) for each in now}
    replaced = {each.key for each in was if (each.key, each.path) not in named}
    return [
        each
        for each in now
        if version(each, after) not in had
        and (
            not each.path.startswith(f"{conf.CONF_DIR}/")
            or (each.key in replaced and conf.include_path(each.path) not in before)
        )
    ]


def _required_plugins(files: SlurmFiles) -> list[Script]:
    """slurmd and srun stop if one is missing."""
    lines = files["plugstack.conf"].lines() if "plugstack.conf" in files else []
    return [
        Script("SPANK plugin", words[1], "worker", origin)
        for text, origin in lines
        if len(words := text.split()) > 1 and words[0].lower() == "required"
    ]
