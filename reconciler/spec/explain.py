"""Which file and line gave a key its value, and over which others."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace

import yaml

from reconciler.findings import Origin
from reconciler.redaction import HIDDEN, is_secret_key, redact, redact_all
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.bases import OWN_KEYS, names_in
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.entries import as_typed, leaves
from reconciler.spec.inherit import removed_by, subject_of
from reconciler.spec.keys import SETTINGS
from reconciler.spec.layers import SUNKS, merged, read_contents, slinkys
from reconciler.spec.legacy import translate
from reconciler.spec.text import list_files
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL, Value

REMOVED = "(removed)"


@dataclass(frozen=True)
class Source:
    value: str
    # None for a default, and for what slurmcd works out itself.
    at: Origin | None


@dataclass(frozen=True)
class Explanation:
    key: str
    # Empty if it is removed. More than one for a key such as Prolog, whose lines add up.
    in_force: list[Source]
    # The latest first.
    over: list[Source]


def explain(tree: Tree, spec: ClusterSpec, files: SlurmFiles, key: str) -> list[Explanation]:
    """`files` are Slurm's, as rendered. A map or a folder gives one for each thing in it."""
    if key.partition("/")[0] == "files":
        return [*_of_files(tree, spec, key.removeprefix("files").strip("/"))]
    path, values = tuple(key.split(".")), _values_by_file(tree, spec)
    if path[0] in SETTINGS.keys:
        folders = spec.folders[-1:] if path[0] in OWN_KEYS else spec.folders
        defaults = Value.of({name: getattr(spec, name) for name in ("namespace", "target", "sunk", "slurm")})
        whole = Value(defaults.entries | spec.settings.entries)
        return [*_of_values(path, whole, [each.written for each in folders])]
    return [*_of_values(path, spec.values, values)] or [*_of_slurm_keys(spec, files, values, key)]


def known_keys(spec: ClusterSpec, files: SlurmFiles) -> list[str]:
    """For a suggestion."""
    paths = [path for whole in (spec.settings, spec.values) for path, _ in leaves(whole)]
    lines = conf.read(files).directives
    return [*map(".".join, paths), *(each.key for each in lines), *(f"files/{each}" for each in spec.files)]


def _values_by_file(tree: Tree, spec: ClusterSpec) -> list[Value]:
    chart, layers = slinkys(spec.slinky) if spec.release else SUNKS, []
    for contents in read_contents(tree, [(path, None) for path in spec.values_files], spec.target):
        for layer in contents.layers:
            alone = merged(tree, [replace(contents, layers=[layer])], spec.target, chart)[0]
            layers.append(alone if spec.release else translate(alone, spec.values_files, spec.sunk))
    return layers


def _of_values(path: tuple[str, ...], whole: Value, layers: list[Value]) -> Iterator[Explanation]:
    trees = [each for each in (whole, *layers) if each.get(*path) is not NULL]
    paths = {below for each in trees for below, _ in leaves(each.get(*path), path)}
    for below in sorted(paths - {each[:depth] for each in paths for depth in range(len(each))}):
        now, written = whole.get(*below), [each for layer in layers if (each := _written(layer, below))]
        in_force = [] if now is NULL else [Source(_shown(below[-1], now), now.origin)]
        yield _explained(".".join(below), in_force, written)


def _written(layer: Value, path: tuple[str, ...]) -> Source | None:
    """A null further up takes this away too."""
    for key in path:
        if key not in layer.entries:
            return None
        if (layer := layer.get(key)).is_null:
            return Source(REMOVED, layer.origin)
    return Source(_shown(path[-1], layer), layer.origin)


def _shown(key: str, value: Value) -> str:
    if is_secret_key(key) and value.text:
        return HIDDEN
    if not isinstance(value.data, dict | list):
        return "null" if value.is_null else redact(value.text)
    text = yaml.dump(redact_all(as_typed(value)), default_flow_style=True, width=1 << 30, allow_unicode=True)
    return text.strip().replace("'", "")


def _of_slurm_keys(
    spec: ClusterSpec, files: SlurmFiles, values: list[Value], key: str
) -> Iterator[Explanation]:
    name, _, value = key.partition("=")
    section = ("controller", "extraConfMap") if spec.release else ("slurmConfig",)
    written: dict[str, list[Source]] = {}
    for layer in values:
        for where in (section, (*section, "cgroupConfig")):
            for each in layer.get(*where).entries:
                if each.lower() == name.lower() and (source := _written(layer, (*where, each))):
                    written.setdefault(each.lower(), []).append(source)
    for line in (each for file in spec.extra_confs.values() for each in conf.parse(file)):
        source = Source(REMOVED, line.origin) if removed_by(line) else _of_line(line)
        written.setdefault(removed_by(line) or subject_of(line.key, line.value), []).append(source)
    rendered: dict[str, list[conf.Directive]] = {}
    for line in (*conf.read(files).directives, *conf.read(files, "cgroup.conf").directives):
        rendered.setdefault(subject_of(line.key, line.value), []).append(line)
    for subject in dict.fromkeys([*rendered, *written]):
        if subject == subject_of(name, value) or (not value and subject.startswith(f"{name.lower()}=")):
            lines, label = rendered.get(subject, []), subject.partition("=")
            in_force = [*map(_of_line, lines if subject in conf.REPEATABLE else lines[-1:])]
            others = written.get(subject, [])
            before = [each for each in map(_of_line, lines) if each.at not in {one.at for one in others}]
            yield _explained(
                (lines[-1].key if lines else name) + "".join(label[1:]), in_force, before + others
            )


def _of_line(line: conf.Directive) -> Source:
    options = [f"{key}={value}" for key, value in line.options]
    words = options if options and "=" in subject_of(line.key, line.value) else [line.value, *options]
    return Source(HIDDEN if is_secret_key(line.key) else redact(" ".join(words)), line.origin)


def _of_files(tree: Tree, spec: ClusterSpec, wanted: str) -> Iterator[Explanation]:
    def is_below(path: str, folder: str) -> bool:
        return not folder or f"{path}/".startswith(f"{folder}/")

    written: dict[str, list[Source]] = {}
    for folder in spec.folders:
        for name in names_in(folder.written.get("removeFiles")):
            for path in (
                each for each in written if is_below(each, name.text.removeprefix("files/").strip("/"))
            ):
                written[path].append(Source(REMOVED, name.origin))
        top = posixpath.join(folder.path, "files")
        for path in list_files(tree, top):
            written.setdefault(path.removeprefix(f"{top}/"), []).append(Source("(a file)", Origin(path)))
    for path in sorted(each for each in written if is_below(each, wanted)):
        yield _explained(f"files/{path}", written[path][-1:] * (path in spec.files), written[path])


def _explained(key: str, in_force: list[Source], written: list[Source]) -> Explanation:
    places = {each.at for each in in_force}
    return Explanation(
        key, in_force, [each for each in dict.fromkeys(written[::-1]) if each.at not in places]
    )
