"""Valid Slurm configurations, and seeded ways to spoil them as people do."""

import random

from reconciler.slurm.keys import RELEASES, keys_of, words_of
from tests.support.boot_oracle import HERE, PLUMBING

STATIC = """\
NodeName=DEFAULT CPUs=4 RealMemory=1000
NodeName=n[1-4] NodeAddr=127.0.0.1 Port=[17001-17004] Features=gpu
NodeSet=pair Nodes=n[1-2]
PartitionName=all Nodes=ALL Default=YES MaxTime=2-00:00:00 State=UP
PartitionName=small Nodes=pair,n3 OverSubscribe=FORCE:2 PriorityTier=10
"""
DYNAMIC = """\
MaxNodeCount=64
NodeSet=gpu Feature=gpu
PartitionName=DEFAULT MaxTime=12:00:00
PartitionName=gpu Nodes=gpu Default=YES DefMemPerCPU=512
"""
SETTINGS = f"""\
# Scheduling
MaxJobCount=20000
SchedulerParameters=defer,bf_continue,bf_window=60
SelectTypeParameters=CR_Core_Memory
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PrologFlags=Alloc,Contain
TaskPlugin=task/cgroup,task/affinity
Prolog={HERE}/script
"""
CGROUP = "CgroupPlugin=autodetect\nConstrainCores=yes\nAllowedRAMSpace=95.5\n"
TREE = "SwitchName=root Switches=leaf[1-2]\nSwitchName=leaf1 Nodes=n[1,3]\nSwitchName=leaf2 Nodes=n[2,4]\n"
BLOCKS = "BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-4]\nBlockSizes=2,4\n"
YAML = """\
- topology: fabric
  cluster_default: true
  tree:
    switches:
      - switch: root
        children: leaf[1-2]
      - switch: leaf1
        nodes: n[1,3]
      - switch: leaf2
        nodes: n[2,4]
- topology: racks
  block:
    block_sizes: [2, 4]
    blocks:
      - block: b1
        nodes: n[1-2]
- topology: none
  flat: true
"""

VALUES = [
    *("0", "1", "2", "5", "30", "010", "08", "0x10", "4k", "4G", "-1", "-5", "1.5", "1e3", "+7"),
    *("65535", "65536", "100000", "4294967296", "UNLIMITED", "infinite", "yes", "NO", "on", "true"),
    *("none", "ALL", "word", '""', '"a b"', "'1'", "1:30", "1-12", "1-2:3:4", "1:2:3:4", "10:", "a,b", "a:2"),
    *("n1", "n[1-2]", "n[2-1]", "n[1-", "pair", "UP", "down", "FUTURE", "FORCE:3", "debug2", "MEMLOCK"),
    *("CR_Core", "6000-6010", "gres/gpu", "CPU=1.0", "fabric", "default", f"{HERE}/script", f"{HERE}/new"),
]
SLIPS = [*" \t=#\\\"',:;[]-0x\r\u00a0\u201c\ufeff", "\\\n", "\n", "+=", ", "]
# These say where slurmctld is reached or what it connects to, which a boot with no network can't judge.
_LEFT_ALONE = ("Auth", "Cred", "Crypto", "TLS", "Cert", "Backup", "Control", "SlurmctldPort", "SlurmctldHost")
_LEFT_ALONE += ("SlurmctldAddr", "SlurmUser", "ClusterName", "AccountingStorageType", "AccountingStorageExt")
_LEFT_ALONE += ("JobCompType", "SlurmctldDebug", "CommunicationParameters", "HashPlugin")
_LEFT_ALONE += ("NodeAddr", "NodeHostname", "BcastAddr")


def valid_files(rng, release):
    """Every text here is open to mutation. `with_plumbing` makes them bootable."""
    files = {"slurm.conf": SETTINGS + rng.choice((STATIC, DYNAMIC)), "cgroup.conf": CGROUP}
    topology = rng.choice(("none", "none", "tree", "block", "yaml"))
    if topology == "block" and release == "24.11":  # Its blocks can't wait for dynamic nodes.
        files["slurm.conf"] = SETTINGS + STATIC
    if topology in ("tree", "block"):
        files["slurm.conf"] += f"TopologyPlugin=topology/{topology}\n"
        files["topology.conf"] = TREE if topology == "tree" else BLOCKS
    elif topology == "yaml" and release >= "25.05":
        files["slurm.conf"] += "PartitionName=racked Nodes=ALL Topology=racks\n"
        files["topology.yaml"] = YAML
    return files


def with_plumbing(files):
    return files | {"slurm.conf": PLUMBING + files["slurm.conf"]}


def mutated_files(seed, release):
    rng = random.Random(seed)
    files = valid_files(rng, release)
    name = rng.choice([*files, "slurm.conf", "slurm.conf", "slurm.conf", *(n for n in files if "topo" in n)])
    lines = files[name].splitlines()
    mutations = [_slip, _slip, _drop_character, _join, _repeat, _drop_line, _change_value]
    if name in ("slurm.conf", "cgroup.conf"):
        mutations += [_add_setting] * 7 + [_add_option] * 4 * (name == "slurm.conf")
    rng.choice(mutations)(rng, lines, name)
    return with_plumbing(files | {name: "".join(f"{line}\n" for line in lines)})


def _slip(rng, lines, name):
    index = rng.randrange(len(lines))
    at = rng.choice((0, len(lines[index]), *(rng.randrange(len(lines[index])) for _ in range(3))))
    lines[index] = lines[index][:at] + rng.choice(SLIPS) + lines[index][at:]


def _drop_character(rng, lines, name):
    index = rng.randrange(len(lines))
    at = rng.randrange(len(lines[index]))
    lines[index] = lines[index][:at] + lines[index][at + 1 :]


def _join(rng, lines, name):
    index = rng.randrange(len(lines) - 1)
    lines[index] += rng.choice(("", " ", ",", "\\n", " \\\n")) + lines.pop(index + 1)


def _repeat(rng, lines, name):
    index = rng.randrange(len(lines))
    lines.insert(index, lines[index])


def _drop_line(rng, lines, name):
    del lines[rng.randrange(len(lines))]


def _change_value(rng, lines, name):
    index = rng.randrange(len(lines))
    separator = ": " if name.endswith(".yaml") else "="
    lines[index] = lines[index].rpartition(separator)[0] + separator + rng.choice(VALUES)


def _pair(rng, section):
    """A key of any release, with a value of any type or words from its own list."""
    release = rng.choice(RELEASES)
    keys = [key for key in keys_of(release, section).values() if not key.name.startswith(_LEFT_ALONE)]
    key = rng.choice(keys)
    words = [word.partition("=") for word in words_of(release, key)]
    if not words or rng.random() < 0.25:
        return f"{key.name}={rng.choice(VALUES)}"
    items = [
        name + equals + (rng.choice(("0", "7", "-3", "cores")) if equals else "") for name, equals, _ in words
    ]
    value = ",".join(rng.choices(items, k=rng.choice((1, 1, 2))))
    return f"{key.name}={rng.choice((value, value, value, value.swapcase(), value.rpartition('/')[2]))}"


def _add_setting(rng, lines, name):
    lines.append(_pair(rng, name))


def _add_option(rng, lines, name):
    sections = ("NodeName", "PartitionName", "NodeSet")
    index = rng.choice([index for index, line in enumerate(lines) if line.startswith(sections)])
    lines[index] += " " + _pair(rng, lines[index].partition("=")[0])
