import random
from pathlib import Path

import pytest
import yaml

from reconciler.findings import Origin, Refusal
from reconciler.spec.defaults import defaults
from reconciler.spec.keys import VALUES
from reconciler.spec.reference import reference
from reconciler.spec.settings import CHOICES
from tests.support.specs import FOLDER, load, places, refused

HELM = "target: helm"


@pytest.mark.parametrize(
    ("release", "value", "kept"),
    [
        ("8.2", '""', False),
        ("8.2", "[]", False),
        ("8.2", "null", True),
        ("8.1", '""', True),
        ("8.1", "[]", True),
        ("8.1", "null", True),
        ("7", '""', True),
        ("7", "null", False),
    ],
)
def test_what_an_empty_slurm_setting_does_depends_on_the_release(release, value, kept):
    text = "slurmConfig: {Prolog: X, cgroupConfig: {ConstrainCores: X}}\naccounting: {config: {DbdPort: X}}"
    spec = load(text.replace("X", value), sunk=release)
    for path in (
        "slurmConfig.Prolog",
        "slurmConfig.cgroupConfig.ConstrainCores",
        "accounting.config.DbdPort",
    ):
        *section, key = path.split(".")
        assert spec.values.get(*section).entries.get(key) == (defaults(release).at(path) if kept else None)
        assert spec.given.at(path).origin


def test_slurm_settings_match_defaults_and_each_other_in_any_case():
    spec = load(*(f"slurmConfig:\n  {line}" for line in ("KillWait: 1", "killwait: 2", "KillWait: [3]")))
    assert [key for key in spec.values.get("slurmConfig").entries if key.lower() == "killwait"] == [
        "KillWait"
    ]
    assert spec.values.at("slurmConfig.KillWait").plain() == [3]
    assert places(spec.findings) == [("duplicate-key", "v2.yaml", 2)]
    assert load("slurmConfig: {KILLWAIT: 9}").values.at("slurmConfig.KillWait").text == "9"


def test_null_removes_other_defaults_and_stays_in_a_node_definition():
    spec = load(
        "controller: {resources: {limits: null}, labels: {a: null}}\ncompute: {nodes: {a: {gresGpu: null}}}"
    )
    assert list(spec.values.at("controller.resources").entries) == ["requests"]
    assert spec.values.at("controller.labels").plain() == {}
    assert spec.values.at("compute.nodes.a").plain() == {"gresGpu": None}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('compute:\n  nodes: {a: {replicas: "2"}}', "compute.nodes.a.replicas must be a whole number"),
        ("controller:\n  replicas: -1", "not -1"),
        ("controller:\n  replicas: true", "not true"),
        ("rest:\n  enabled: 'false'", "true or false"),
        ("controller:\n  resources: {limits: {memory: 4GB}}", "quantity"),
        ("controller:\n  image: slurm:1", "must be a map"),
        ("compute:\n  volumes: [home]", "compute.volumes[0] must be a map"),
        ("compute:\n  volumes: [~]", "not empty"),
        ("slurmConfig:\n  Prolog: {a: b}", "not a map"),
        ("slurmConfig:\n  Prolog: [[a]]", "not a list"),
        ("login:\n  image: [a]", "login.image must be"),
        ("compute:\n  partitions: {a: Nodes=a oops}", "'oops' is not one"),
    ],
)
def test_a_wrong_type_is_refused_at_its_line(text, says):
    (finding,) = refused(text)
    assert places([finding]) == [("wrong-type", "v0.yaml", 2)]
    assert says in finding.message


def test_a_wrong_type_in_the_syncers_config_is_an_error_from_8_2_and_still_loads():
    text = "syncer: {config: {slurm: {usePersistentConnection: 'false'}}}"
    found = [load(text, settings=HELM, sunk=release).findings for release in ("8.1", "8.2")]
    assert [(each.id, each.severity) for (each,) in found] == [
        ("wrong-type", "warning"),
        ("wrong-type", "error"),
    ]


def test_where_text_belongs_a_number_is_its_typed_text():
    values = load("controller: {image: {tag: 25.10}, labels: {a: yes}}\ncompute: {umask: 0027}").values
    assert values.at("controller.image.tag").data == "25.10"
    assert values.at("controller.labels").plain() == {"a": "yes"}
    assert values.at("compute.umask").data == "0027"


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("controler: {}", "controller"),
        ("slurmconfig: {}", "slurmConfig"),
        ("compute: {nodes: {a: {replica: 1}}}", "compute.nodes.a.replicas"),
        ("cgroupConfig: {}", "slurmConfig.cgroupConfig"),
        ("MaxJobCount: 5", "slurmConfig.MaxJobCount"),
        ("rest.enabled: true", "rest: enabled:"),
    ],
)
def test_an_unknown_key_warns_with_the_nearest_known_one(text, nearest):
    (finding,) = load(text).findings
    assert (finding.id, finding.severity) == ("unknown-key", "warning")
    assert finding.fix.startswith(f"Did you mean {nearest}")


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("partitions: {a: {config: {Default: YES}}}", "true"),
        ("slurmConfig: {MaxJobCount: 1000000}", "1e+06"),
        ("compute: {initialStateReason: 0027}", "23"),
        ("compute: {nodes: {a: {realMemory: 2000000}}}", "2e+06"),
        ("compute: {initialStateReason: 24_11}", "2411"),
    ],
)
def test_text_that_helm_would_change_is_a_warning_on_helm_and_a_note_elsewhere(text, printed):
    found = [load(text, settings=settings).findings for settings in (HELM, "")]
    assert [(each.id, each.severity) for (each,) in found] == [
        ("helm-garbles", "warning"),
        ("helm-garbles", "info"),
    ]
    assert f"as {printed}." in found[0][0].message


def test_text_that_helm_keeps_gets_no_finding():
    assert load("slurmConfig: {A: 'YES', B: 999999, C: 12:00:00, cgroupConfig: {D: no}}").findings == ()


def test_keys_without_effect_get_one_finding_a_section():
    text = "compute:\n  maxUnavailable: 1\n  gpusd: {enabled: true, version: x}\n  pyxis: {enabled: true}\n"
    compute, syncer = load(text + "syncer: {config: {syncer: {slurmNodeCleanUp: false}}}\n").findings
    assert (compute.line, compute.severity) == (3, "warning")
    assert compute.message == "compute.gpusd has no effect on the native target."
    assert (syncer.id, syncer.severity) == ("no-effect", "info")
    assert load(text, settings=HELM).findings == ()


def test_only_slurm_config_has_effect_on_managed():
    text = "slurmConfig:\n  KillWait: 1\n  cgroupConfig: {A: b}\ncontroller: {replicas: 1}\n"
    found = load(text, settings="target: managed").findings
    assert places(found) == [("no-effect", "v0.yaml", 3), ("no-effect", "v0.yaml", 4)]


@pytest.mark.parametrize(
    "text",
    [
        "accounting: {config: {StoragePass: 0123456}}",
        "accounting: {config: {StoragePass: {a: 0123456}}}",
        "accounting: {config: StoragePass=0123456}",
        "accounting: {database: {password:0123456}}",
        "accounting: {database: {password: 0123456}}",
        "accounting: {config: {StoragePass: *0123456 }}",
        'accounting: {config: {StoragePass: "0123456}}',
        "rest: {env: [{name: A, value: 0123456}]}",
        "directoryService: {directories: [{user: {password: 0123456}}]}",
    ],
)
def test_a_password_is_in_no_finding(text):
    try:
        findings = load(text).findings
    except Refusal as refusal:
        findings = refusal.findings
    assert findings
    assert "123456" not in repr(findings)
    assert str(0o123456) not in repr(findings)


def test_a_wrapper_charts_section_is_the_values():
    text = """\
global: {labels: {a: b}}
slurm:
  rest: {enabled: true}
  controller: {replicas: null}
rest: {replicas: 9}
"""
    spec = load(text, "rest: {args: [x]}", sunk="7")
    assert spec.given.get("rest").plain() == {"enabled": True, "args": ["x"]}
    assert spec.values.at("slurmCluster.spec.labels").plain() == {"a": "b"}
    assert places(spec.findings) == [("helm-versions-differ", "v0.yaml", 4), ("no-effect", "v0.yaml", 5)]


def test_7x_keys_move_and_keep_their_lines():
    spec = load(
        """\
compute:
  autoPartition: {enabled: false}
  partitions:
    gpu: Nodes=a,b  MaxTime=12:00:00 AllowQos="x y"
    all: null
login:
  nodeSelector: {affinity: {podAffinity: {}}, pool: cpu}
  service: {type: NodePort, metadata: {global: {labels: {a: b}}}}
accounting:
  externalDB: {enabled: true, storageHost: db}
global: {nodeSelector: {affinity: null}}
""",
        sunk="7",
    )
    assert spec.given.plain() == {
        "partitions": {
            "auto": {"enabled": False},
            "gpu": {"enabled": True, "config": {"Nodes": "a,b", "MaxTime": "12:00:00", "AllowQos": '"x y"'}},
            "all": {"enabled": False, "config": {}},
        },
        "login": {
            "common": {
                "pod": {"affinity": {"podAffinity": {}}, "nodeSelector": {"pool": "cpu"}},
                "service": {"type": "NodePort", "labels": {"a": "b"}},
            }
        },
        "accounting": {"database": {"backend": "external", "storageHost": "db"}},
        "slurmCluster": {"spec": {"affinity": None}},
    }
    assert spec.values.at("partitions.gpu.config.MaxTime").origin == Origin(f"{FOLDER}/v0.yaml", 4)
    assert "affinity" not in spec.values.at("slurmCluster.spec").entries


def test_a_later_7x_partition_line_replaces_the_earlier_whole():
    spec = load(*(f"compute: {{partitions: {{a: {line}}}}}" for line in ("Nodes=x Default=YES", "Nodes=z")))
    assert spec.values.at("partitions.a.config").plain() == {"Nodes": "z"}


def test_with_both_layouts_the_later_file_wins_and_the_defaults_stay_those_of_8_2():
    old, new = "login: {image: {tag: old, repository: kept}}", "login: {common: {pod: {image: {tag: new}}}}"
    assert load(old, new).values.at("login.common.pod.image").plain() == {"tag": "new", "repository": "kept"}
    spec = load(new, old)
    assert spec.values.at("login.common.pod.image.tag").text == "old"
    assert (spec.sunk, places(spec.findings)) == ("8.2", [("old-layout", "v1.yaml", 1)])


def test_global_volumes_reach_four_kinds_of_pod_and_computes_reach_login_only_in_7x():
    def names(release, path):
        spec = load("global: {volumes: [{name: g}]}\ncompute: {volumes: [{name: c}]}", sunk=release)
        return "".join(volume.get("name").text for volume in spec.values.at(f"{path}.volumes").elements)

    paths = ["controller", "accounting", "compute", "login.common.pod"]
    assert [names("7", path) for path in paths] == ["g", "g", "gc", "gc"]
    assert [names("8.2", path) for path in paths] == ["g", "g", "gc", "g"]


def test_every_moved_key_lands_on_a_key_of_its_type():
    rows = dict(VALUES.rows())
    moves = [(shape, rows[shape.moved_to]) for shape in rows.values() if shape.moved_to]
    assert len(moves) > 40
    assert [old.moved_to for old, new in moves if old.kind != new.kind or new.old] == []


@pytest.mark.parametrize("release", CHOICES["sunk"])
def test_a_releases_defaults_are_valid_values_that_change_nothing(release):
    plain = defaults(release).plain()
    spec = load(yaml.safe_dump(plain), settings=HELM, sunk=release)
    assert (spec.findings, spec.values.plain()) == ((), plain)


def test_any_values_at_known_keys_load_or_are_refused_at_a_line():
    rng = random.Random(3)
    paths = [path for path, _ in VALUES.rows()]
    anything = [None, "", "a=b", 3, 1.5, True, [], {}, ["a"], [{}], [None], {"a": None}, {"enabled": True}]

    def layer():
        value = rng.choice(anything)
        for key in reversed(rng.choice(paths)):
            value = {key: value}
        return yaml.safe_dump(value)

    loaded = 0
    for _ in range(1500):
        try:
            findings = load(layer(), layer(), sunk=rng.choice(CHOICES["sunk"])).findings
            loaded += 1
        except Refusal as refusal:
            findings = refusal.findings
        assert all(each.file.startswith(f"{FOLDER}/v") and each.fix for each in findings)
    assert 100 < loaded < 1400


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs/reference/values.md"
    assert page.read_text() == reference(), (
        "run: python -m reconciler.spec.reference > docs/reference/values.md"
    )


def test_a_no_break_space_is_named_as_the_cause():
    found = [
        refused("rest:\n  enabled:\u00a0true\n"),
        refused("rest:\n  replicas: 1\n  enabled:\u00a0true\n"),
        load("rest:\n\u00a0\u00a0enabled: true\n").findings,
    ]
    assert ["no-break space" in findings[-1].fix for findings in found] == [True] * 3


def test_a_heading_with_nothing_below_it_warns_if_it_takes_something_away():
    base = "compute: {nodes: {a: {enabled: true}}}"
    nodes, rest = load(
        base, "compute:\n  nodes:  # none yet\n    # b: {}\nrest:\nslurmConfig:\njwt:\n"
    ).findings
    assert places([nodes, rest]) == [("empty-section", "v1.yaml", 2), ("empty-section", "v1.yaml", 4)]
    assert "v0.yaml" in nodes.message
    assert load(base, "compute:\n  nodes: null\n").findings == ()
