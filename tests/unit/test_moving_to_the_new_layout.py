"""--fix --new-layout writes 7.x values where 8.x has them, keeps the comments, and changes no meaning."""

import json
import random
import re
from textwrap import dedent, indent

import pytest
import yaml
from typer.testing import CliRunner

from reconciler.cli.main import app
from reconciler.findings import Refusal
from reconciler.spec.effective import effective_values
from reconciler.spec.legacy import moved_keys
from reconciler.spec.memory import MemoryTree
from reconciler.upgrade.new_layout import in_new_layout
from reconciler.upgrade.slurm_difference import slurm_differences
from reconciler.upgrade.subject import Subject
from tests.support.files import write_files


def moved(*layers):
    files = {f"v{number}.yaml": dedent(text).lstrip("\n") for number, text in enumerate(layers)}
    draft = in_new_layout([Subject(files=[*files])], MemoryTree(files))
    assert in_new_layout([Subject(files=[*files])], draft).texts == {}
    return [draft.text(name) for name in files]


CASES = {
    "comments and text as typed": (
        """
        # Ours.
        login:  # all of it
            # The image.
            image:
                tag: '25.10'  # quoted
                # repository: old
            replicas: 1

            env:
            - name: A
              value: |
                one # not a comment

                two
        # The end.
        """,
        """
        # Ours.
        login:  # all of it
            common:
                pod:
                    # The image.
                    image:
                        tag: '25.10'  # quoted
                        # repository: old

                    env:
                    - name: A
                      value: |
                        one # not a comment

                        two
            replicas: 1
        # The end.
        """,
    ),
    "a partition's line": (
        """
        compute:
          partitions:
            # Short jobs.
            debug: Nodes=a MaxTime=1:00:00 Hidden=YES
        """,
        """
        partitions:
          # Short jobs.
          # debug: Nodes=a MaxTime=1:00:00 Hidden=YES
          debug:
            enabled: true
            config:
              Nodes: a
              MaxTime: "1:00:00"
              Hidden: "YES"
        """,
    ),
    "a wrapper chart": (
        """
        global:
          labels: {a: b}
        slurm:
          scheduler:
            name: ours
        """,
        """
        slurm:
          scheduler:
            config:
              scheduler:
                name: ours
          slurmCluster:
            spec:
              labels: {a: b}
        """,
    ),
    "an anchor that still comes first": (
        """
        controller:
          tolerations: &t [{key: a}]
        login:
          tolerations: *t
        """,
        """
        controller:
          tolerations: &t [{key: a}]
        login:
          common:
            pod:
              tolerations: *t
        """,
    ),
    "an anchor that moves behind its alias": (
        """
        global:
          labels: &l {a: b}
        controller:
          labels: *l # same
        slurmCluster: {spec: {version: x}}
        """,
        """
        controller:
          labels: {a: b} # same
        slurmCluster:
          spec:
            version: x
            labels: &l {a: b}
        """,
    ),
    "a key that << brings": (
        """
        x-shared: &s
          priorityClassName: high
        rest: {<<: *s}
        login:
          <<: *s
        """,
        """
        x-shared: &s
          priorityClassName: high
        rest: {<<: *s}
        login:
          # <<: *s
          common:
            pod:
              priorityClassName: high
        """,
    ),
    "both spellings": (
        """
        syncer:
          logLevel: info
          config:
            syncer:
              logLevel: debug
        """,
        """
        syncer:
          config:
            syncer:
              logLevel: debug
              # logLevel: info
        """,
    ),
}


@pytest.mark.parametrize("is_windows", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_file_is_written_so(name, is_windows):
    before, after = (dedent(text).lstrip("\n") for text in CASES[name])
    if is_windows:
        before, after = ("\ufeff" + text.replace("\n", "\r\n") for text in (before, after))
    assert in_new_layout([Subject(files=["v"])], MemoryTree({"v": before})).text("v") == after


def test_shared_volumes_reach_each_pod_that_had_them_and_an_overlay_still_overrides():
    base, overlay = map(
        yaml.safe_load,
        moved("global: {volumes: [{name: home}]}", "compute: {volumes: [{name: data}]}\nlogin: {env: []}"),
    )
    home, both = {"volumes": [{"name": "home"}]}, [{"name": "home"}, {"name": "data"}]
    assert base == {
        "compute": home,
        "controller": home,
        "accounting": home,
        "login": {"common": {"pod": home}},
    }
    assert overlay == {
        "compute": {"volumes": both},
        "login": {"common": {"pod": {"env": [], "volumes": both}}},
    }


def test_a_copy_keeps_any_character():
    [text] = moved('global: {volumes: [{name: "😀\\u2028\\x85"}]}')
    assert yaml.safe_load(text)["controller"]["volumes"] == [{"name": "😀\u2028\x85"}]


def test_an_overlays_partition_line_still_replaces_the_whole_of_the_bases():
    lines = ("compute: {partitions: {p: Nodes=a MaxTime=5}}", "compute: {partitions: {p: Nodes=b}}")
    assert yaml.safe_load(moved(*lines)[1])["partitions"] == {
        "p": {"enabled": True, "config": {"Nodes": "b", "MaxTime": None}}
    }


def test_settings_that_all_partitions_shared_go_to_each():
    [text] = moved("compute: {partitionBaseConfig: {MaxTime: '60'}, partitions: {p: Nodes=ALL maxtime=5}}")
    configs = {name: each["config"] for name, each in yaml.safe_load(text)["partitions"].items()}
    assert configs == {
        "p": {"Nodes": "ALL", "maxtime": "5"},
        "auto": {"MaxTime": "60"},
        "all": {"MaxTime": "60"},
    }


@pytest.mark.parametrize("key", ["valuesObject:", "values: |"])
def test_values_in_an_application_are_moved_where_they_stand(key):
    head = (
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n    chart: slurm\n"
        f"    helm:\n      {key}\n"
    )
    old, new = "syncer:\n  logLevel: a # b\n", "syncer:\n  config:\n    syncer:\n      logLevel: a # b\n"
    tail = "  project: default\n"
    assert moved(head + indent(old, " " * 8) + tail) == [head + indent(new, " " * 8) + tail]


def test_a_base_that_another_cluster_reads_is_moved_only_with_that_cluster():
    cluster = "{sunk: '7', values: [../base.yaml]}"
    tree = MemoryTree(
        {"base.yaml": "syncer: {logLevel: a}", "a/cluster.yaml": cluster, "b/cluster.yaml": cluster}
    )
    with pytest.raises(Refusal, match="b reads this file too"):
        in_new_layout([Subject("a")], tree)
    assert [*in_new_layout([Subject("a"), Subject("b")], tree).texts] == ["base.yaml"]


def test_values_that_would_mean_something_else_are_refused():
    # The named partition and the node set's own are one, and only the first would get the shared setting.
    values = """
        compute:
          partitionBaseConfig: {MaxTime: '60'}
          partitions: {gpu: Nodes=gpu}
          nodes: {gpu: {enabled: true, createPartition: false}}
    """
    with pytest.raises(Refusal, match="not mean quite the same"):
        moved(values)


def random_values(rng):
    def some(**entries):
        return {key: value for key, value in entries.items() if rng.random() < 0.6}

    word = lambda: rng.choice(["a", "yes", "0027", "1:00", "é😀 #x", "x\ny\n"])  # noqa: E731
    # The same object twice is written as an anchor and an alias.
    labels, tolerations = {"k": word()}, [{"key": word()}]
    volumes = lambda: [{"name": name} for name in rng.sample("abc", rng.randint(0, 2))]  # noqa: E731
    placed = some(labels=labels, tolerations=tolerations, priorityClassName="p")
    service = some(
        type="ClusterIP", metadata=some(common=some(labels=labels), **{"global": {"labels": {"g": "h"}}})
    )
    line = rng.choice(["Nodes=ALL", "Nodes=cpu MaxTime=1:00:00 Hidden=YES", None])
    values = some(
        controller=rng.choice([placed, some(volumes=volumes(), labels=labels)]),
        login=rng.choice([placed, placed | some(service=service, replicas=2, volumes=volumes())]),
        compute=some(
            volumes=volumes(),
            partitions=some(all=line, debug=line),
            autoPartition=some(enabled=True, config={"MaxTime": "5"}),
            nodes={"cpu": {"enabled": True, "tolerations": tolerations}},
        ),
        accounting=some(externalDB=some(enabled=rng.random() < 0.5, storageHost="db")),
        moco=some(enabled=True, mysqlCluster=some(persistence={"size": "5Gi"}, config=word())),
        scheduler=some(name="s", config=some(slurm=some(protocolVersion="25_05", poolSize=3))),
        imagePullSecrets=[word()],
        slurmConfig={"KillWait": 5},
        **{"global": some(labels=labels, volumes=volumes(), cks=False, nodeSelector={"affinity": None})},
    )
    return dict(rng.sample(sorted(values.items()), len(values))) | {"clusterName": "c"}


def as_people_write(values, rng, mark):
    text = yaml.safe_dump(
        {"slurm": values} if rng.random() < 0.3 else values,
        default_flow_style=rng.choice([False, False, None, True]),
        indent=rng.choice([2, 4]),
        width=10_000,
        sort_keys=False,
        allow_unicode=True,
    )
    lines, is_in_text = [], False
    for number, line in enumerate(text.splitlines()):
        margin = line[: len(line) - len(line.lstrip())]
        lines += [f"{margin}# {mark}-above-{number}", ""][: rng.choice([0, 0, 1, 2]) * (not is_in_text)]
        is_in_text ^= line.count("'") % 2 == 1
        lines.append(line + f" # {mark}-beside-{number}" * (rng.random() < 0.3 and not is_in_text))
    text = "\n".join(lines) + rng.choice(["\n", ""])
    return rng.choice(["", "\ufeff"]) + text.replace("\n", rng.choice(["\n", "\r\n"]))


def bare(plain):
    """Without nulls and empty sections, which only cancel what an earlier file says."""
    if not isinstance(plain, dict):
        return plain
    return {key: kept for key, each in plain.items() if (kept := bare(each)) not in (None, {})}


@pytest.mark.parametrize("seed", range(60))
def test_any_values_keep_their_meaning_and_their_comments(seed):
    rng = random.Random(seed)
    files = {name: as_people_write(random_values(rng), rng, name) for name in "ab"[: rng.randint(1, 2)]}
    subject, tree = Subject(files=[*files]), MemoryTree(files)

    draft = in_new_layout([subject], tree)

    before, after = subject.load(tree, "7"), subject.load(draft, "8.2")
    # The 8.x chart translates no key, so it is `written` that counts.
    assert bare(effective_values(after.written, "7").plain()) == bare(before.values.plain())
    assert moved_keys(after.written) == {}
    assert all(each.before == each.after for each in slurm_differences(before, subject.load(draft, "7")))
    for name, old in files.items():
        new = draft.text(name)
        comments = [sorted(re.findall(r"# \w-\w+-\d+", text)) for text in (old, new)]
        assert comments[0] == comments[1]
        assert new.startswith("\ufeff") == old.startswith("\ufeff")
        assert new.count("\r\n") == (new.count("\n") if "\r\n" in old else 0)
    assert in_new_layout([subject], draft).texts == {}


@pytest.mark.parametrize("seed", range(8))
def test_a_second_fix_changes_nothing(seed, tmp_path):
    rng = random.Random(seed)
    old, new = rng.choice(["7.0", "7", "7.6"]), rng.choice(["8.0", "8.1", "8.2", "8.3"])
    write_files(tmp_path, {"v.yaml": as_people_write(random_values(rng), rng, "v")})

    def diff():
        words = ["rehearse", str(tmp_path / "v.yaml"), "--from", old, "--to", new, "--fix", "--new-layout"]
        result = CliRunner().invoke(app, [*words, "--format", "json"], catch_exceptions=False)
        return json.loads(result.stdout)["clusters"][0]["diff"], (tmp_path / "v.yaml").read_bytes()

    first, second = diff(), diff()
    assert first[0]
    assert second == ("", first[1])
