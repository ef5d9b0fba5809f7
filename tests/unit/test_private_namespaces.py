"""What `slurmConfig.namespaceConfig` renders and refuses, and which workers a change of it must wait for."""

import json
import random

import pytest
import yaml

from reconciler.candidate import candidate_of
from reconciler.components.namespaces.change import must_be_empty
from reconciler.slurm.conf import effective
from tests.support.rendering import spec_of

SETS = "compute: {nodes: {cpu: {enabled: true, replicas: 1}}}"


def candidate(section="{}", more="", compute=SETS, **parts):
    """The section is at line 3, and `more` follows it."""
    return candidate_of(spec_of(f"{compute}\nslurmConfig:\n  namespaceConfig: {section}\n{more}", **parts))


def rendered(*arguments, **parts):
    return candidate(*arguments, **parts).accepted()[1]


def options(*arguments, **parts):
    return yaml.safe_load(rendered(*arguments, **parts).files["namespace.yaml"].text)["defaults"]


def errors(*arguments, **parts):
    found = [each for each in candidate(*arguments, **parts).findings if each.severity == "error"]
    return [f"{each.id} {each.file.removeprefix('clusters/lab/')}:{each.line}" for each in found]


def workers(of):
    [found] = [each for each in of.objects if each["metadata"]["name"] == "lab-cpu"]
    return found


@pytest.mark.parametrize("section", ["null", "{enabled: false}", "{enabled: false, defaults: {dirs: [x]}}"])
def test_off_it_renders_what_sunks_default_alone_does(section):
    unwritten = candidate_of(spec_of(SETS)).accepted()[1]
    assert rendered(section).objects == unwritten.objects
    assert "namespace.yaml" not in unwritten.files


def test_the_bare_section_has_sunks_defaults():
    view = effective(rendered().files)
    assert (view.value("NamespaceType"), view.items("PrologFlags")[0]) == ("namespace/linux", "Contain")
    assert options() == {
        "auto_base_path": True,
        "base_path": "/opt/sunk/namespace/%n",
        "clone_ns_flags": ["CLONE_NEWPID"],
        "dirs": "/tmp,/dev/shm",
    }


def test_each_key_has_slurms_name():
    given = "dirs: '/tmp/, /var/tmp', cloneNsFlags: [], initScript: /etc/slurm/x.sh, cloneNsScriptWait: 20"
    assert options(f"{{defaults: {{{given}, shared: true, basePath: null}}}}") == options() | {
        "clone_ns_flags": ["CLONE_NEWNS"],
        "clone_ns_script_wait": 20,
        "dirs": "/tmp,/var/tmp",
        "init_script": "/etc/slurm/x.sh",
        "shared": True,
    }


@pytest.mark.parametrize(
    "option",
    [
        *(
            f"basePath: {each}"
            for each in ("scratch", "none", "/", "/tmp/jobs", "/dev", "/a/../tmp", "/a/%j")
        ),
        *(
            f"basePath: {each}"
            for each in ('"/a\\nshared: true"', "/var/spool/slurmd", "[/a]", "/" + "a" * 300)
        ),
        *(
            f"dirs: {each}"
            for each in ("[]", "[tmp]", "[/tmp, /tmp/]", "[/tmp, /tmp/a]", "['/a,/etc']", "{}")
        ),
        *(
            f"dirs: [{each}]"
            for each in ("/opt", "/etc", "/run", "/var", "/usr/bin", "/a/%n", "//tmp", "null")
        ),
        *("cloneNsFlags: [CLONE_NEWNET]", "autoBasePath: 1", "cloneNsEpilogWait: -1", "initScript: x.sh"),
    ],
)
def test_a_bad_option_is_refused_at_its_line(option):
    assert errors(f"\n    defaults:\n      {option}") == ["bad-namespace-option values.yaml:5"]


@pytest.mark.parametrize(
    ("parts", "at"),
    [
        ({"settings": "slurm: '24.11'"}, "values.yaml:3"),
        ({"more": "  cgroupConfig: {CgroupPlugin: disabled}"}, "values.yaml:4"),
        ({"files": {"cgroup.conf": "\nCgroupPlugin=cgroup/v1\n"}}, "files/cgroup.conf:2"),
        ({"compute": SETS[:-1] + ", securityContext: {capabilities: {add: [SYS_NICE]}}}"}, "values.yaml:1"),
        ({"more": "  NamespaceType: namespace/tmpfs"}, "values.yaml:4"),
        ({"more": "  NamespaceType: ''"}, "values.yaml:4"),
        ({"extra": "\nJobContainerType=job_container/tmpfs\n"}, "extra.conf:2"),
        ({"section": "\n    defaults: {cloneNsFlags: [CLONE_NEWPID, CLONE_NEWUSER]}"}, "values.yaml:4"),
    ],
)
def test_what_cannot_work_is_refused_at_the_line_in_its_way(parts, at):
    assert errors(**parts) == [f"namespaces-unworkable {at}"]


def test_the_users_own_file_is_refused_beside_the_section_and_stands_without_it():
    own = {"namespace.yaml": "defaults: {base_path: /mine}\n"}
    assert errors(files=own) == ["file-given-twice files/namespace.yaml:1"]
    assert options("{enabled: false}", files=own) == {"base_path": "/mine"}


@pytest.mark.parametrize(
    ("source", "path", "is_refused"),
    [
        ("hostPath: {path: /nvme}", "/scratch/jobs", True),
        ("hostPath: {path: /nvme}", "/scratch/%n", False),
        ("hostPath: {path: /nvme}", "/scratch2", False),
        ("emptyDir: {}", "/scratch/jobs", False),
    ],
)
def test_a_base_path_that_workers_may_share_needs_the_nodes_name(source, path, is_refused):
    compute = (
        SETS[:-1] + f", volumes: [{{name: s, {source}}}], volumeMounts: [{{name: s, mountPath: /scratch}}]}}"
    )
    found = errors(f"{{defaults: {{basePath: '{path}'}}}}", compute=compute)
    assert found == ["namespaces-unworkable values.yaml:3"] * is_refused


def test_a_misspelt_key_is_named():
    [found] = [each for each in candidate("{defaults: {dir: [/x]}}").findings if each.id == "unknown-key"]
    assert (found.line, found.fix) == (3, "Did you mean dirs?")


@pytest.mark.parametrize("seed", range(40))
def test_any_value_is_refused_or_reaches_slurm_as_it_was_meant(seed):
    rng = random.Random(seed)
    pieces = ["/a", "/b", "/tmp", "/c.d", "/..", "%n", ",", "\n", '"', " #", "é", "/"]

    def path():
        return "".join(rng.choices(pieces, [9, 9, 3, 9, *[1] * 8], k=rng.randint(1, 3)))

    given = {"basePath": path(), "dirs": [path()], "shared": rng.choice([True, True, True, [], "x", 2.5])}
    section = json.dumps({"defaults": given})
    if not errors(section):
        made = options(section)
        assert (made["base_path"], [made["dirs"]]) == (
            given["basePath"].removesuffix("/"),
            [each.removesuffix("/") for each in given["dirs"]],
        )
        assert not {*'\n",#'} & {*made["base_path"], *made["dirs"]}


def test_only_a_change_of_meaning_replaces_workers():
    respelt, other = (rendered(f"{{defaults: {{dirs: '{dirs}'}}}}") for dirs in ("/tmp/, /dev/shm", "/tmp"))
    assert workers(rendered()) == workers(respelt) != workers(other)


def test_a_worker_is_told_what_to_try_before_it_takes_a_job():
    pod = workers(rendered("{defaults: {autoBasePath: false, basePath: /a, dirs: [/b], initScript: /c}}"))
    env = {each["name"]: each["value"] for each in pod["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert env["SLURMCD_NAMESPACES"].split()[:-1] == ["folder=/a", "folder=/b", "program=/c", "mount"]


def test_which_workers_must_be_empty_before_a_reconfigure():
    on, off = rendered(), rendered("null")
    pods = [
        {"metadata": {"name": name}, "spec": workers(each)["spec"]["template"]["spec"]}
        for name, each in (("on", on), ("off", off))
    ]
    # A pod of the new kind that starts before the reconfigure has the old files too.
    assert must_be_empty(on, off, pods) == must_be_empty(off, on, pods) == {"on", "off"}
    assert must_be_empty(off, None, pods) == {"on"}
    assert must_be_empty(on, on, pods[:1]) == must_be_empty(off, off, pods[1:]) == set()
