"""Every slurm.conf and SUNK values file of the corpus imports, and nothing in it changes unsaid."""

from reconciler.findings import errors_in
from reconciler.render.node_sets import node_sets
from reconciler.slurm import conf, hostlist
from reconciler.slurm.files import SlurmFile
from reconciler.targets.native.render import owned_keys
from tests.support.importing import run_import


def test_every_slurm_conf_renders_with_the_same_values_or_says_what_differs(shared, tmp_path):
    paths = sorted((shared / "corpus").rglob("slurm.conf"))
    assert paths
    for number, path in enumerate(paths):
        result = run_import(tmp_path, path, name=f"c{number}")
        originals = {
            each.name: SlurmFile.from_user(str(each), each.read_text()) for each in path.parent.glob("*.conf")
        }
        for name in ("slurm.conf", "cgroup.conf"):
            old, new = conf.effective(originals, name), conf.effective(result.candidate.rendered.files, name)
            for key, lines in old.settings.items():
                if [each.value for each in new.all(key)] != [each.value for each in lines if each.value]:
                    is_said = lines[-1].key in result.said or f"{lines[-1].origin}: " in result.said
                    assert is_said, (path, key)
            for key in new.settings.keys() - old.settings.keys() - {*map(str.lower, owned_keys("c"))}:
                line = new.get(key)
                is_for_linear = key == "selecttypeparameters" and "select/linear" in result.said
                assert f"{line.key}={line.value}" in result.said or is_for_linear, (path, key)
        assert_same_nodes(conf.effective(originals), result)
        assert errors_in(result.candidate.findings) == []


def assert_same_nodes(old, result):
    new, (sets, _) = conf.effective(result.candidate.rendered.files), node_sets(result.candidate.spec)
    replicas = {each.name: each.replicas for each in sets}
    present = [line for line in old.nodes if line.option("State") != "FUTURE"]
    hosts = {host for line in present for host in hostlist.expand(line.value)}
    assert sum(replicas.values()) == len(hosts)
    for line in old.nodes:
        wanted = {f"{key}={value}" for key, value in line.options if key not in ("State", "Features")}
        assert any(wanted <= set(each.conf.split()) for each in sets), line.text
    for name, line in old.partitions.items():
        now = new.partitions[name]
        assert all(now.option(key) == value for key, value in line.options if key != "Nodes"), line.text
        size = sum(replicas.get(each, 0) for each in (now.option("Nodes") or "").split(","))
        assert size == len(hosts & {*hostlist.expand(line.option("Nodes"))}), line.text


def test_coreweaves_values_import_unchanged(shared, tmp_path):
    paths = sorted((shared / "corpus" / "sunk").glob("*.yaml"))
    assert paths
    for number, path in enumerate(paths):
        assert run_import(tmp_path, path, name=f"c{number}").written["values.yaml"] == path.read_text()
