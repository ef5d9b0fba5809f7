import json
import random
from pathlib import Path

import pytest

from reconciler.checks.files import check_files
from reconciler.findings import Origin
from reconciler.render.stock import accounting_enabled
from reconciler.slurm.conf import parse
from reconciler.slurm.sections import END, START
from tests.support.rendering import render, spec_of

GOLDEN = Path(__file__).parent / "golden" / "rendering"


def golden():
    return render((GOLDEN / "values.yaml").read_text(), extra=(GOLDEN / "extra.conf").read_text())


@pytest.mark.parametrize("name", ["slurm.conf", "cgroup.conf", "gres.conf", "plugstack.conf"])
def test_a_full_cluster_renders_as_its_golden_files(name):
    result = golden()
    assert result.findings == []
    assert result.files[name].text == (GOLDEN / "expected" / name).read_text()


@pytest.mark.parametrize("slurm", ["24.11", "26.05"])
@pytest.mark.parametrize("sunk", ["7", "8.1", "8.2"])
def test_the_defaults_pass_the_static_checks(sunk, slurm):
    result = render(settings=f'sunk: "{sunk}"\nslurm: "{slurm}"')
    assert result.findings + check_files(result.files, slurm, Origin("cluster.yaml")) == []
    for coreweave in ("/usr/share/sunk", "SUNK", "TopologyPlugin", "SlurmdSpecOverride", "pmix"):
        assert coreweave not in result.files["slurm.conf"].text


def test_values_are_written_as_typed_and_keep_their_lines():
    conf = render(
        """
        slurmConfig:
          killwait: 45
          MaxJobCount: 1000000
          DisableRootJobs: YES
          SchedulerParameters: [defer, bf_window=60]
          Prolog: [/a, /b]
        """,
        extra="\nMaxArraySize=5\n",
    ).conf
    keys = ("KillWait", "MaxJobCount", "DisableRootJobs", "SchedulerParameters", "MaxArraySize")
    assert [(conf.value(key), conf.get(key).origin.line) for key in keys] == [
        ("45", 2),
        ("1000000", 3),
        ("YES", 4),
        ("defer,bf_window=60", 5),
        ("5", 2),
    ]
    assert [line.value for line in conf.all("Prolog")] == ["/a", "/b"]
    assert conf.get("MinJobAge").origin is None


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_keys_in_the_values_changes_nothing(seed):
    rng = random.Random(seed)

    def shuffled(data):
        if not isinstance(data, dict):
            return data
        return {key: shuffled(data[key]) for key in rng.sample(sorted(data), len(data))}

    given = spec_of((GOLDEN / "values.yaml").read_text()).given.plain()
    first, second = (render(json.dumps(shuffled(given))) for _ in range(2))
    assert {name: file.text for name, file in first.files.items()} == {
        name: file.text for name, file in second.files.items()
    }
    assert [each.conf for each in first.sets.values()] == [each.conf for each in second.sets.values()]


def test_any_text_is_read_back_whole_or_refused():
    rng = random.Random(1)
    pieces = ["a", "/x", " ", "#", "\\", '"', "=", ",", "\n", "\r", "\t", "KillWait=1", "é", "Include"]
    count = len(parse(render("slurmConfig: {MailDomain: x}").files["slurm.conf"]))
    written = 0
    for _ in range(200):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 4))) + rng.choice("x\\#")
        result = render(json.dumps({"slurmConfig": {"MailDomain": text}}))
        lines = parse(result.files["slurm.conf"])
        assert not any(line.rest or line.is_include for line in lines)
        assert result.conf.value("KillWait") == "30"
        if result.findings:
            assert (result.found, len(lines)) == (["unsafe-value values.yaml:1"], count - 1)
        else:
            line = result.conf.get("MailDomain")
            assert (line.value, line.options, len(lines)) == (text.strip(" \n"), (), count)
            written += 1
    assert 50 < written < 190


@pytest.mark.parametrize(
    "entry",
    [
        "MaxJobCount: 20000 Prolog=/x",
        'MaxJobCount: "20000\\nProlog=/x"',
        '"Prolog=/x MaxJobCount": 1',
        "SchedulerParameters: defer, bf_continue",
    ],
)
def test_a_value_cannot_start_a_second_directive(entry):
    result = render(f"slurmConfig:\n  {entry}")
    assert result.found == ["unsafe-value values.yaml:2"]
    assert "/x" not in result.files["slurm.conf"].text


def test_owned_keys_come_first_and_replace_sunks_defaults():
    lines = parse(
        render(owned={"SlurmctldHost": "c", "SlurmdPort": "7000", "SlurmUser": None}).files["slurm.conf"]
    )
    assert [line.text for line in lines[:2]] == ["SlurmctldHost=c", "SlurmdPort=7000"]
    assert not {"SlurmdPort", "SlurmUser"} & {line.key for line in lines[2:]}


@pytest.mark.parametrize(
    "line",
    [
        "slurmctldPORT = 6817",
        "SlurmctldAddr=x",
        "ClusterName=x",
        "authtype=auth/none",
        "KillWait=1 CredType=x",
    ],
)
def test_owned_keys_are_refused_in_the_user_section_and_in_what_it_includes(line):
    assert render(extra=f"# mine\n{line}\n").found == ["owned-key extra.conf:2"]
    included = render(extra="Include /etc/slurm/more.conf\n", files={"more.conf": f"{line}\n"})
    assert included.found == ["owned-key more.conf:1"]


@pytest.mark.parametrize(
    ("entry", "refused"),
    [
        ("SlurmctldPort: 6817", False),
        ("SlurmctldLogFile: /dev/null", False),
        ("SlurmctldLogFile: /tmp/slurmctld.log", False),
        ("slurmctldport: 7000", True),
        ("SlurmctldAddr: x", True),
        ('SlurmctldPort: ""', True),
        ("AuthAltParameters: jwt_key=/mine", True),
    ],
)
def test_an_owned_key_in_slurm_config_may_only_repeat_what_is_so(entry, refused):
    result = render(f"slurmConfig:\n  {entry}")
    assert result.found == ["owned-key values.yaml:2"] * refused
    assert result.files["slurm.conf"].text == render().files["slurm.conf"].text


def test_options_beside_the_jwt_key_are_the_users():
    conf = render("slurmConfig: {AuthAltParameters: jwks=/etc/slurm/Keys.json}").conf
    assert conf.value("AuthAltParameters") == "jwt_key=/etc/jwt/jwt.key,jwks=/etc/slurm/Keys.json"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("", ("lab", "auth/slurm", "cred/slurm")),
        ("clusterName: mine\nslurmConfig: {AuthType: auth/munge}", ("mine", "auth/munge", "cred/munge")),
        ("clusterName: mine\nslurmConfig: {ClusterName: other}", ("other", "auth/slurm", "cred/slurm")),
        ('slurmConfig: {ClusterName: "", AuthType: "", CredType: ""}', ("lab", "auth/slurm", "cred/slurm")),
    ],
)
def test_name_and_authentication_have_defaults_that_agree(values, expected):
    conf = render(values).conf
    assert tuple(map(conf.value, ("ClusterName", "AuthType", "CredType"))) == expected


@pytest.mark.parametrize(
    ("parts", "others"),
    [
        ({"values": "slurmConfig: {SlurmctldParameters: [a, B]}"}, ["a", "B"]),
        ({"values": 'slurmConfig: {SlurmctldParameters: ""}'}, []),
        ({"extra": "SlurmctldParameters=a\nslurmctldparameters = B # why\n"}, ["B"]),
        ({"extra": 'SlurmctldParameters="a,\\\nB"\n'}, ["a", "B"]),
        ({"extra": "SlurmctldParameters=enable_configless,a\n"}, ["a"]),
        ({"extra": "Include x.conf\n", "files": {"x.conf": "SlurmctldParameters=a\n"}}, ["a"]),
    ],
)
def test_enable_configless_survives_whatever_the_user_writes(parts, others):
    result = render(**parts)
    assert result.findings == []
    assert result.conf.items("SlurmctldParameters") == ["enable_configless", *others]


@pytest.mark.parametrize("extra", ["KillWait=9", "KillWait=9 \\", f"{START}\r\nKillWait=9\r\n{END}\r\n"])
def test_the_user_section_stands_last_between_one_pair_of_markers(extra):
    file = render(extra=extra).files["slurm.conf"]
    before, section = file.text.split(START)
    assert section.endswith(f"\n{END}\n")
    assert section.count(END) == 1
    assert "KillWait" not in before
    assert (parse(file)[-1].value, END in parse(file)[-1].text) == ("9", False)


@pytest.mark.parametrize(
    ("parts", "enabled"),
    [
        ({}, True),
        ({"values": "accounting: {enabled: false}"}, False),
        ({"values": 'slurmConfig: {AccountingStorageType: ""}'}, False),
        ({"values": 'slurmConfig: {AccountingStorageType: ""}', "settings": 'sunk: "8.1"'}, True),
        ({"values": "slurmConfig: {AccountingStorageType: accounting_storage/none}"}, False),
        ({"extra": "AccountingStorageType=accounting_storage/none\n"}, False),
    ],
)
def test_the_accounting_defaults_go_together(parts, enabled):
    conf = render(**parts, extra_defaults={"AccountingStorageHost": "dbd"}).conf
    assert accounting_enabled(spec_of(**parts)) is enabled
    for key in ("AccountingStorageTRES", "AccountingStorageEnforce", "AccountingStorageHost"):
        assert bool(conf.value(key)) is enabled


@pytest.mark.parametrize(
    "parts",
    [
        {"values": "slurmConfig: {cgroupConfig: {CgroupPlugin: disabled}}"},
        {"files": {"cgroup.conf": "CgroupPlugin=disabled\n"}},
    ],
)
def test_without_cgroups_no_default_needs_them(parts):
    result = render(**parts)
    assert "cgroup" not in result.files["slurm.conf"].text
    assert result.conf.value("ProctrackType") == "proctrack/linuxproc"
    assert [line.text for line in parse(result.files["cgroup.conf"])] == ["CgroupPlugin=disabled"]


@pytest.mark.parametrize(
    ("entry", "expected"), [("", "/ours"), ("Prolog: /mine", "/mine"), ('Prolog: ""', "")]
)
def test_a_targets_default_can_be_replaced_or_removed(entry, expected):
    conf = render(f"slurmConfig: {{{entry}}}", extra_defaults={"Prolog": "/ours"}).conf
    assert ",".join(line.value for line in conf.all("Prolog")) == expected


def test_what_the_user_wrote_stands_unless_stock_slurm_could_not_start():
    result = render("""
        slurmConfig:
          MpiDefault: pmix
          Epilog: /usr/share/sunk/bin/epilog.sh
          SlurmJobSkipIds: "7"
          TopologyPlugin: topology/tree
        compute: {generateTopology: false}
    """)
    assert sorted(result.found) == [
        "patched-key-dropped values.yaml:4",
        "topology-plugin-dropped values.yaml:5",
    ]
    keys = ("MpiDefault", "Epilog", "SlurmJobSkipIds", "TopologyPlugin")
    assert [bool(result.conf.value(key)) for key in keys] == [True, True, False, False]


def test_the_default_topology_plugin_comes_with_a_topology_file():
    conf = render(files={"topology.conf": "SwitchName=s Nodes=a\n"}).conf
    assert conf.value("TopologyPlugin") == "topology/tree"


def test_files_are_delivered_but_never_in_place_of_slurmcds_own():
    given = ["prolog.d/10-x.sh", "gres.conf", "cgroup.conf", "slurm.conf", "slurm.key", "plugstack.conf/x"]
    result = render("slurmConfig: {cgroupConfig: {ConstrainCores: no}}", files=dict.fromkeys(given, "mine\n"))
    assert sorted(result.found) == [
        "file-given-twice cgroup.conf:1",
        "reserved-file slurm.conf:1",
        "reserved-file slurm.key:1",
        "reserved-file x:1",
    ]
    assert {name for name, file in result.files.items() if file.text == "mine\n"} == set(given[:3])
