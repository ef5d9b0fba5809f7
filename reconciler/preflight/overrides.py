"""The edits that let real files boot with no root, cgroups, devices or database, and reach nothing real.

Each key that is overridden on the controller drops out of `Verdict.shown`, so most overrides are conditional.
"""

import itertools
import random
import re
from collections.abc import Sequence

from reconciler.preflight.image import Image, is_unseen
from reconciler.preflight.scratch import Scratch, line_text
from reconciler.slurm import conf, hostlist
from reconciler.slurm.files import SlurmFile

NODE_NAME = "slurmcd-preflight"
# Below the range from which Linux takes ports for outgoing connections. In turn, so that no two daemons that
# run at once get the same; and shuffled, since another process may use the same pod.
_PORTS = itertools.cycle(random.sample(range(20000, 32000), 12000))
_DATABASE_TRES = re.compile(r"(gres|license|bb|fs|ic)/.+", re.IGNORECASE)
_BUILT_IN_TRES = {"fs/disk"}
_TOO_QUIET = {"quiet", "fatal", "error", "0", "1", "2"}
_MAX_DEVICES = 1024
_SENSOR_KEYS = (
    "AcctGatherEnergyType",
    "AcctGatherFilesystemType",
    "AcctGatherInfinibandType",
    "AcctGatherInterconnectType",
    "AcctGatherProfileType",
)


def for_controller(scratch: Scratch, image: Image, unseen: Sequence[str]) -> None:
    isolate(scratch, image)
    without_nodes(scratch)
    without_database(scratch)
    as_controller(scratch, image, unseen)


def for_worker(scratch: Scratch, image: Image, unseen: Sequence[str]) -> None:
    port = isolate(scratch, image)
    without_nodes(scratch)
    without_database(scratch)
    as_worker(scratch, image, unseen, port)


def as_controller(scratch: Scratch, image: Image, unseen: Sequence[str]) -> None:
    scratch.override("SlurmUser", image.uid)
    scratch.override("StateSaveLocation", f"{scratch.dir}/state")
    scratch.override("SlurmctldPidFile", f"{scratch.dir}/pid")
    scratch.drop("SlurmctldPrimaryOnProg", "SlurmctldPrimaryOffProg")
    for key in ("SlurmctldLogFile", "SlurmSchedLogFile"):
        if scratch.config.value(key, "/dev/null") != "/dev/null":
            scratch.override(key, "/dev/null")
    if scratch.config.value("SlurmctldDebug").lower() in _TOO_QUIET:
        scratch.override("SlurmctldDebug", "info")
    for key in ("SuspendProgram", "ResumeProgram", "ResumeFailProgram"):
        if scratch.config.get(key):
            scratch.override(key, "/bin/true")
    # No job ever runs these, but slurmctld looks for them when it starts.
    for key in ("PrologSlurmctld", "EpilogSlurmctld"):
        if any(is_unseen(line.value, unseen) for line in scratch.config.all(key)):
            scratch.drop(key)


def as_worker(scratch: Scratch, image: Image, unseen: Sequence[str], port: int) -> None:
    scratch.override("SlurmdPort", str(port))
    scratch.override("SlurmdUser", image.uid)
    scratch.override("SlurmdSpoolDir", f"{scratch.dir}/spool")
    scratch.extra_files["spool/.keep"] = ""
    scratch.override("SlurmdPidFile", f"{scratch.dir}/pid")
    scratch.override("SlurmdLogFile", "/dev/null")
    scratch.override("SlurmdDebug", "info")
    scratch.drop("HealthCheckProgram", "NodeFeaturesPlugins", "NamespaceType", "JobContainerType")
    if any(_names_plugin(scratch, key) for key in _SENSOR_KEYS):
        scratch.drop(*_SENSOR_KEYS)
        scratch.empty("acct_gather.conf")  # Its keys are known only to the plugins just dropped.
    _without_cgroups(scratch)
    _without_devices(scratch)
    for line in scratch.directives("plugstack.conf"):
        if any(is_unseen(word, unseen) for word in line.text.split()[1:2]):
            scratch.put(line, "")


def node_conf(text: str, *dropped: str) -> str:
    """A node's `--conf`, less its address, `dropped` and whatever only its real hardware can satisfy."""
    [line, *_] = conf.parse(SlurmFile(f"NodeName={NODE_NAME} {text}"))
    unwanted = {"port", "nodeaddr", "nodehostname", "bcastaddr", *dropped}
    if line.option("CPUs") is None:
        unwanted |= {"cpuspeclist", "corespeccount"}
    if line.option("RealMemory") is None:
        unwanted.add("memspeclimit")
    return line_text([pair for pair in line.options if pair[0].lower() not in unwanted], line.rest)


def any_port() -> int:
    return next(_PORTS)


def isolate(scratch: Scratch, image: Image, port: int = 0) -> int:
    """Cut the config off from the real controller and services. Returns the scratch controller's port."""
    port = port or any_port()
    scratch.drop("SlurmctldAddr", "ControlMachine", "ControlAddr", "BackupController", "BackupAddr")
    scratch.override("SlurmctldHost", f"localhost({image.loopback})")
    scratch.override("SlurmctldPort", str(port))
    flags = scratch.config.items("CommunicationParameters")
    binding = {"disableipv4", "noctldinaddrany", "noinaddrany"}
    # Slurm still takes these from where they once were.
    scratch.drop_items("TopologyParam", lambda flag: flag.lower() in binding)
    if "topologyparam" in scratch.overridden:
        scratch.overridden.add("communicationparameters")
    usable = [flag for flag in flags if flag.lower() not in binding]
    if not image.has_ipv4 and "enableipv6" not in map(str.lower, flags):
        usable.append("EnableIPv6")  # Asked for both families, glibc answers even with only a loopback.
    if usable != flags:
        scratch.override("CommunicationParameters", ",".join(usable))

    scratch.drop("DownNodes", "AccountingStorageExternalHost")
    for key in ("BurstBufferType", "CertmgrType", "JobCompType", "SwitchType", "TLSType"):
        if _names_plugin(scratch, key):
            scratch.drop(key)
    if "jobcomptype" in scratch.overridden:
        scratch.overridden |= {"jobcomphost", "jobcomploc", "jobcompport", "jobcompuser"}
    return port


def without_nodes(scratch: Scratch) -> None:
    """Slurm neither resolves nor contacts a node whose state is FUTURE."""
    scratch.edit_options("NodeName", (), ("State", "FUTURE"))


def _names_plugin(scratch: Scratch, key: str) -> bool:
    return not scratch.config.value(key, "none").lower().endswith("none")


def has_database(scratch: Scratch) -> bool:
    return _names_plugin(scratch, "AccountingStorageType")


def without_database(scratch: Scratch) -> None:
    if not has_database(scratch):
        return
    scratch.drop("AccountingStorageType", "AccountingStorageEnforce", "AccountingStoreFlags")
    scratch.drop_items("AccountingStorageTRES", _DATABASE_TRES.fullmatch)
    # Without a database, 24.11 crashes on these.
    scratch.drop_items("PriorityFlags", lambda flag: flag.upper() in {"NO_FAIR_TREE", "DEPTH_OBLIVIOUS"})
    # What a controller shows for these depends on whether it has a database.
    scratch.overridden |= {"accountingstorageport", "accountingstoragetres", "accountingstorageuser"}
    scratch.overridden.add("trackwckey")

    # Weights of the TRES just dropped go too. Any other stays, since the live controller would refuse it.
    tracked = {tres.lower() for tres in scratch.config.items("AccountingStorageTRES")} - _BUILT_IN_TRES
    if any(tres.startswith("gres/gpu") for tres in tracked):
        tracked |= {"gres/gpu", "gres/gpumem", "gres/gpuutil"}

    def needs_database(weight: str) -> bool:
        tres = weight.partition("=")[0].lower()
        return tres in tracked and bool(_DATABASE_TRES.fullmatch(tres))

    scratch.drop_items("PriorityWeightTRES", needs_database)
    for line in scratch.reading.directives:
        if line.key.lower() != "partitionname":
            continue
        pairs = []
        for key, value in scratch.pairs_of(line):
            if key.lower() in {"qos", "allowqos", "denyqos"}:
                scratch.overridden_in_partitions |= {"qos", "allowqos", "denyqos"}
            elif key.lower() == "tresbillingweights" and any(map(needs_database, value.split(","))):
                scratch.overridden_in_partitions.add("tresbillingweights")
                kept = [weight for weight in value.split(",") if not needs_database(weight)]
                pairs.append((key, ",".join(kept) or "CPU=1"))
            else:
                pairs.append((key, value))
        scratch.put_pairs(line, pairs)


def _without_cgroups(scratch: Scratch) -> None:
    scratch.append("cgroup.conf", "CgroupPlugin", "disabled")
    if scratch.config.value("ProctrackType", "proctrack/cgroup").endswith("cgroup"):
        scratch.override("ProctrackType", "proctrack/pgid")
    if scratch.config.value("JobAcctGatherType").endswith("cgroup"):
        scratch.override("JobAcctGatherType", "jobacct_gather/linux")
    scratch.drop_items("TaskPlugin", lambda plugin: plugin in {"task/cgroup", "cgroup"})
    scratch.drop("TaskPluginParam")  # Some flags need task/cgroup. The controller has read them all.


def _without_devices(scratch: Scratch) -> None:
    """slurmd waits 20 s for a device file and then exits, so each one gets an empty stand-in."""
    for line in scratch.directives("gres.conf"):
        if line.is_include or not line.key:
            continue
        pairs = []
        for key, value in line.pairs:
            if key.lower() in {"file", "files", "multiplefiles"}:
                pairs.append((key, _stand_ins(scratch, value)))
            elif key.lower() == "autodetect" and value.lower() in {"nvml", "rsmi", "oneapi", "nrt", "nvidia"}:
                pairs.append((key, "off"))
            elif key.lower() not in {"cores", "cpus"}:
                pairs.append((key, value))
        scratch.put_pairs(line, pairs)


def _stand_ins(scratch: Scratch, devices: str) -> str:
    try:
        names = hostlist.expand(devices)[:_MAX_DEVICES]
    except hostlist.HostlistError:
        return devices  # For slurmd to refuse in its own words.
    paths = ["devices/" + re.sub(r"\W", "_", name) for name in names]
    scratch.extra_files |= dict.fromkeys(paths, "")
    return ",".join(f"{scratch.dir}/{path}" for path in paths)
