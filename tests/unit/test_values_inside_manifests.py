"""Values in an Argo CD Application, a Flux HelmRelease or a Controller, and files that are none of ours."""

import json
import random
from textwrap import indent

import pytest
import yaml

import slurmcd
from reconciler.candidate import candidates_at
from reconciler.cli.main import main
from reconciler.importing.writing import as_text
from reconciler.spec.memory import MemoryTree
from reconciler.spec.merge import merge
from reconciler.spec.value import Value
from reconciler.spec.wrappers import contents_of
from reconciler.spec.yamlfile import parse_yaml
from tests.support.files import write_files
from tests.support.importing import run_import

# The chart drops its third line.
VALUES = "controller:\n  extraConfMap:\n    MinJobAge: 0\n    KillWait: 45\n"
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: prod}
spec:
  destination: {namespace: hpc}
  source:
    chart: slurm
    targetRevision: 1.1.2
    helm:
"""
HELM_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: prod, namespace: hpc}
spec:
  chart:
    spec:
      chart: slurm
      version: 1.1.x
"""
CONTROLLER = """\
apiVersion: slinky.slurm.net/v1beta1
kind: Controller
metadata: {name: prod-slurm, namespace: hpc}
spec:
  slurmctld: {image: "slurmctld:25.11-ubuntu24.04"}
  extraConf: |
    KillWait=45
    MinJobAge=soon
"""


def argo(helm):
    """`helm` starts at line 10."""
    return APPLICATION + indent(helm, " " * 6)


def flux(spec):
    """`spec` starts at line 9."""
    return HELM_RELEASE + indent(spec, "  ")


def below(heading, text):
    return f"{heading}\n{indent(text, '  ')}"


def config_map(name, text):
    return f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n" + below(
        "data:", below("values.yaml: |", text)
    )


@pytest.fixture
def check(tmp_path):
    def check(text, **others):
        write_files(tmp_path, {"app.yaml": text, ".git/HEAD": ""} | others)
        [candidate] = candidates_at(tmp_path / "app.yaml")
        return candidate

    return check


def found(candidate):
    return [f"{each.id} {each.file.rpartition('/')[2]}:{each.line}" for each in candidate.findings]


def extra_conf(candidate):
    [controller] = [each for each in candidate.rendered.objects if each["kind"] == "Controller"]
    return controller["spec"]["extraConf"].split()


HOLDERS = {
    "valuesObject": (argo(below("valuesObject:", VALUES)), 13),
    "values as a block": (argo(below("values: |", VALUES)), 13),
    "values in quotes": (argo(f"values: {json.dumps(VALUES)}"), 10),
    "HelmRelease": (flux(below("values:", VALUES)), 12),
    "valuesFrom": (flux("valuesFrom: [{kind: ConfigMap, name: v}]\n") + config_map("v", VALUES), 18),
    "List": ("apiVersion: v1\nkind: List\nitems:\n" + below("-", flux(below("values:", VALUES))), 16),
}


@pytest.mark.parametrize(("text", "line"), HOLDERS.values(), ids=HOLDERS)
def test_a_finding_is_at_its_line_of_the_outer_file_which_also_names_the_release(check, text, line):
    candidate = check(text)
    spec = candidate.spec
    assert found(candidate) == [f"value-dropped app.yaml:{line}"]
    assert (spec.target, spec.slinky, spec.release, spec.namespace) == ("slinky", "1.1", "prod", "hpc")


@pytest.mark.parametrize("text", [text for text, _ in HOLDERS.values()], ids=HOLDERS)
def test_an_import_renders_what_the_manifest_does(check, tmp_path, text):
    objects = check(text).rendered.objects
    done = run_import(tmp_path, tmp_path / "app.yaml", name="app")
    assert (done.written["values.yaml"], done.candidate.rendered.objects) == (VALUES, objects)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CONTROLLER, "bad-value app.yaml:8"),
        (argo("values: |\n  controller:\n    extraConf: |\n      MinJobAge=soon"), "bad-value app.yaml:13"),
        (argo("values: |\n  clusterName: a\n  controller: b: c\n"), "yaml-syntax app.yaml:12"),
        (
            argo("valuesObject:\n  slurmConfig:\n    MinJobAge: soon").replace("1.1.2", "8.2.0"),
            "bad-value app.yaml:12",
        ),
        (argo("parameters:\n- {name: restapi.replicas, value: many}"), "wrong-type app.yaml:11"),
        (flux("values: [a]"), "wrong-type app.yaml:9"),
        (flux("values: {}").replace("1.1.x", "0.4.1"), "slinky-values app.yaml:8"),
    ],
    ids=["Controller", "block in a block", "syntax", "SUNK's", "parameter", "list", "before 1.0"],
)
def test_an_error_is_at_its_line_of_the_outer_file(check, text, expected):
    candidate = check(text)
    assert [
        one
        for one, each in zip(found(candidate), candidate.findings, strict=True)
        if each.severity == "error"
    ] == [expected]


def test_argo_cd_puts_parameters_over_inline_values_and_those_over_files(check):
    helm = """\
valueFiles: [$values/base.yaml]
valuesObject: {controller: {extraConfMap: {MinJobAge: 2, WaitTime: 2}}}
parameters:
- {name: controller.extraConfMap.WaitTime, value: "3"}
"""
    base = "controller:\n  extraConfMap: {KillWait: 1, MinJobAge: 1, WaitTime: 1,\n    OverTimeLimit: 0}"
    candidate = check(argo(helm), **{"base.yaml": base})
    assert extra_conf(candidate)[:3] == ["KillWait=1", "MinJobAge=2", "WaitTime=3"]
    assert "value-dropped base.yaml:3" in found(candidate)


@pytest.mark.parametrize(
    ("parameter", "line"),
    [
        ("MaxJobCount, value: '1000000'", "MaxJobCount=1000000"),
        ("PrivateData, value: '{jobs,usage}'", "PrivateData=jobs,usage"),
        ("WaitTime, value: '0', forceString: true", "WaitTime=0"),
    ],
)
def test_a_parameter_is_typed_as_by_helm_set(check, parameter, line):
    candidate = check(argo(f"parameters: [{{name: controller.extraConfMap.{parameter}}}]"))
    assert (extra_conf(candidate)[0], found(candidate)) == (line, [])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (argo("valueFiles: [elsewhere.yaml]\n"), 10),
        (argo("parameters: [{name: 'imagePullSecrets[0].name', value: a}]\n"), 10),
        (flux("valuesFrom: [{kind: Secret, name: v}]\n"), 9),
        (flux("    valuesFiles: [values-prod.yaml]\n"), 9),
    ],
    ids=["valueFiles", "parameters", "valuesFrom", "valuesFiles"],
)
def test_values_that_are_out_of_reach_are_a_warning_and_an_error_if_there_are_no_others(check, text, line):
    more = indent("values: {clusterName: a}", " " * (6 if "argoproj" in text else 2))
    for whole, severity in ((text + more, "warning"), (text, "error")):
        assert [(each.id, each.severity, each.line) for each in check(whole).findings] == [
            ("values-not-read", severity, line)
        ]


def test_a_cluster_is_not_deployed_with_a_part_of_its_values(tmp_path):
    text = flux("valuesFrom: [{kind: Secret, name: v}]\nvalues: {clusterName: a}\n")
    write_files(tmp_path, {"clusters/a/cluster.yaml": "target: slinky\n", "clusters/a/values.yaml": text})

    findings = slurmcd.check(tmp_path / "clusters/a")

    assert [(each.id, each.severity, each.line) for each in findings] == [("values-not-read", "error", 9)]


def test_flux_names_a_release_for_another_namespace_after_both(check):
    spec = check(flux("targetNamespace: lab\nvalues: {clusterName: a}")).spec
    assert (spec.release, spec.namespace) == ("lab-prod", "lab")


NOT_OURS = {
    "Deployment web": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n",
    "NodeSet gpu": "apiVersion: slinky.slurm.net/v1beta1\nkind: NodeSet\nmetadata: {name: gpu}\n",
    "Kustomization": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [a]\n",
    "Application prod of the chart redis": argo("values: 'auth: {}'").replace("slurm", "redis"),
    "HelmRelease prod of the chart slurm-operator": HELM_RELEASE.replace("slurm", "slurm-operator"),
    "apiVersion is not of argoproj.io": argo("values: {}").replace("argoproj", "argo"),
    "apiVersion is not of slinky.slurm.net": CONTROLLER.partition("\n")[2],
    "several clusters": f"{HELM_RELEASE}---\n{CONTROLLER}",
    "neither SUNK's nor Slinky's": "replicaCount: 2\ningress: {enabled: true}\nimage: {tag: a}\n",
}


@pytest.mark.parametrize("command", ["check", "render", "import new", "rehearse --to=slinky-1.2"])
@pytest.mark.parametrize("words", NOT_OURS)
def test_a_file_that_is_none_of_ours_is_refused_by_name(tmp_path, monkeypatch, capsys, command, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.yaml").write_text(NOT_OURS[words])
    monkeypatch.setattr("sys.argv", ["slurmcd", *command.split(), "other.yaml"])
    with pytest.raises(SystemExit, match=r"^1$"):
        main()
    said = "".join(capsys.readouterr())
    assert all(each in said for each in ("other.yaml:", words, "[not-a-spec]")), said
    assert not (tmp_path / "clusters").exists()


def random_text(rng, depth=3):
    """A map, with the scalars that YAML is most likely to take for something else."""
    scalars = "1 010 1e3 1.50 NO yes ~ a 12:30 [] {} [1,~] '' '010' 'NO' '~' '<<' 'a:' '#' \"a\\n\\n\""
    choices = [*scalars.split(), '" a\\nb "', '"a\\tb\\r\\n"', "é😀"]
    return "".join(
        below(f"{key}:", random_text(rng, depth - 1))
        if depth and rng.random() < 0.5
        else f"{key}: {rng.choice(choices)}\n"
        for key in rng.sample(["a", "b", "c.d", "'on'", "'1'"], rng.randint(1, 3))
    )


def leaves(value, path=()):
    if not value.entries:
        return {path: value}
    return {
        way: leaf for key, each in value.entries.items() for way, leaf in leaves(each, (*path, key)).items()
    }


def meaning(value):
    return {path: (repr(leaf.plain()), leaf.text) for path, leaf in leaves(value).items()}


@pytest.mark.parametrize("seed", range(4))
def test_layers_mean_the_same_in_files_in_a_manifest_and_once_imported(seed):
    rng = random.Random(seed)
    for _ in range(25):
        *texts, last = (random_text(rng) for _ in range(rng.randint(1, 4)))
        expected = merge(*(parse_yaml("v.yaml", each)[0] for each in (*texts, last)))
        files = {f"v{number}": each for number, each in enumerate(texts)}
        references = yaml.safe_dump({"valuesFrom": [{"kind": "ConfigMap", "name": name} for name in files]})
        inline = below(rng.choice(["valuesObject:", "values: |"]), last)
        for manifest in (
            flux(references + below("values:", last)) + "".join(config_map(*each) for each in files.items()),
            argo(f"valueFiles: {[f'$values/{name}' for name in files]}\n{inline}"),
        ):
            got = merge(Value({}), *contents_of(MemoryTree(files), "app.yaml", manifest).layers)
            assert meaning(got) == meaning(expected) == meaning(parse_yaml("v.yaml", as_text(got))[0])
            for path, leaf in leaves(got).items():
                line = (files | {"app.yaml": manifest})[leaf.origin.file].split("\n")[leaf.origin.line - 1]
                assert line.split(":")[0].strip(" '") == path[-1]
