"""What a scratch container has to offer: its user, its plugins and the config files baked into it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from reconciler.findings import Trouble
from reconciler.shell import Shell
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles

# An ordinary user's PATH leaves out the directories in which Slurm's daemons are installed.
SEARCH_PATH = "export PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin"

_PROBE = """(
{search_path}
program=$(command -v {daemon}) && echo "program $program"
command -v munged >/dev/null && echo "munged yes"
name=$(id -un 2>/dev/null) && echo "user $name"
echo "uid $(id -u)"
grep -qv '^0*1 ' /proc/net/if_inet6 2>/dev/null && echo "ipv6 yes"
grep -B1 '32 host' /proc/net/fib_trie 2>/dev/null
prefix=${{program%/*/*}}
for dir in {plugin_dirs}; do
  for plugin in "$dir"/*_*.so; do [ -e "$plugin" ] && echo "plugin ${{plugin##*/}}"; done
done
true
)"""
_USUAL_PLUGIN_DIRS = '"$prefix"/lib*/slurm* "$prefix"/lib/*/slurm* /usr/lib*/slurm* /usr/lib/*/slurm*'


@dataclass(frozen=True)
class Image:
    user: str
    uid: str
    plugins: frozenset[str]  # As their files are named, less ".so": "task_cgroup".
    has_munged: bool
    # An address other than the loopback's. glibc resolves nothing for a family that has none.
    has_ipv4: bool
    has_ipv6: bool

    @property
    def loopback(self) -> str:
        return "::1" if self.has_ipv6 and not self.has_ipv4 else "127.0.0.1"

    def has(self, plugin: str) -> bool:
        # One file holds both auth/slurm and cred/slurm.
        return plugin.replace("cred/slurm", "auth/slurm").replace("/", "_") in self.plugins


def inspect(shell: Shell, daemon: str, plugin_dirs: Sequence[str] = ()) -> Image:
    """An image never changes under a shell, but a PluginDir may lie on a volume that does."""
    return _ask(shell, daemon, plugin_dirs) if plugin_dirs else _ask_once(shell, daemon)


@lru_cache(maxsize=64)
def _ask_once(shell: Shell, daemon: str) -> Image:
    return _ask(shell, daemon, ())


def _ask(shell: Shell, daemon: str, plugin_dirs: Sequence[str]) -> Image:
    dirs = " ".join([*map(shlex.quote, plugin_dirs), _USUAL_PLUGIN_DIRS])
    out = shell.run(_PROBE.format(search_path=SEARCH_PATH, daemon=daemon, plugin_dirs=dirs)).out
    facts = dict(re.findall(r"^(program|munged|user|uid|ipv6) (.+)$", out, re.MULTILINE))
    if "program" not in facts:
        raise Trouble(f"The preflight found no {daemon} to run.", f"Use an image with {daemon} on its PATH.")
    if "user" not in facts:
        raise Trouble(
            f"The preflight can't run {daemon} as a user who is not in the image's /etc/passwd.",
            "Run the scratch container as a user that the image knows, such as 65534.",
        )
    return Image(
        user=facts["user"],
        uid=facts["uid"],
        has_ipv6="ipv6" in facts,
        plugins=frozenset(re.findall(r"^plugin (.+)\.so$", out, re.MULTILINE)),
        has_munged="munged" in facts,
        has_ipv4=any(address != "127.0.0.1" for address in re.findall(r"-- ([\d.]+)$", out, re.MULTILINE)),
    )


def slurm_version(shell: Shell, daemon: str) -> str:
    """Empty if it does not say. slurmdbd reads its file even before it looks at -V."""
    script = f"""{SEARCH_PATH}
folder=$(mktemp -d) && trap 'rm -rf "$folder"' EXIT && umask 077 || exit
printf 'StorageType=accounting_storage/mysql\\nSlurmUser=%s\\n' "$(id -un)" >"$folder/slurmdbd.conf"
SLURM_CONF=$folder/slurm.conf {daemon} -V"""
    return shell.run(script).out.strip().rpartition(" ")[2]


def is_unseen(path: str, unseen: Sequence[str]) -> bool:
    """Whether `path` lies on a volume that only the live pods mount."""
    if not path.startswith("/") or path.startswith(f"{conf.CONF_DIR}/"):
        return False
    return any(f"{path}/".startswith(f"{prefix.rstrip('/')}/") for prefix in unseen)


def with_included(files: SlurmFiles, shell: Shell, unseen: Sequence[str]) -> SlurmFiles:
    """Add the image's files that slurm.conf includes, by absolute path, so that they are isolated too."""
    found, tried = dict(files), set[str]()
    while wanted := {path for _, path in conf.read(found).missing if path.startswith("/")} - tried:
        tried |= wanted
        for path in wanted:
            if not is_unseen(path, unseen):
                result = shell.run(f"test -f {shlex.quote(path)} && cat {shlex.quote(path)}")
                if result.code == 0:
                    found[path] = SlurmFile(result.out)
    return found
