"""Python that was written against a release still finds its names, and can call them as it did."""

import ast
import re
from inspect import Parameter, Signature

import pytest

from tests.support.released import TODAY, both, every_release, installed, write_metadata

# No page names these, but programs are known to use them.
KEPT = ["reconciler.sync.status", "reconciler.sync.reading:read_clusters", "reconciler.targets.native:layout"]


def imports_in(source):
    statements = [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.ImportFrom)]
    ours = [each for each in statements if each.module.startswith(("reconciler", "conformance"))]
    return {f"{each.module}:{name.name}" for each in ours for name in each.names}


def calls(parameters):
    """The shortest and the longest call, by position and by keyword."""
    for given in ([each for each in parameters if not each[2]], parameters):
        for by_position in (
            [Parameter.POSITIONAL_ONLY],
            [Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD],
        ):
            named = [
                (name, kind)
                for name, kind, _ in given
                if kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
            ]
            yield (
                [name for name, kind in named if kind in by_position],
                {name: name for name, kind in named if kind not in by_position},
            )


def takes(parameters, positional, keywords):
    signature = Signature(
        [
            Parameter(name, kind, default=None if optional else Parameter.empty)
            for name, kind, optional in parameters
        ]
    )
    try:
        bound = signature.bind(*positional, **keywords)
    except TypeError:
        return False
    return all(name == given for name, given in bound.arguments.items() if isinstance(given, str))


def broken(release, names):
    old = release.surface("members", *names)
    assert old.keys() >= set(names)
    new = TODAY.surface("names", *old)
    for name, was in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif "value" in was and was != new[name]:
            yield f"{name} was {was} and is {new[name]}"
        elif "parameters" in was:
            for call in calls(was["parameters"]):
                if "parameters" not in new[name] or not takes(new[name]["parameters"], *call):
                    yield f"{name} does not take {call}"


@every_release
@pytest.mark.parametrize("name", KEPT)
def test_a_name_that_has_moved_is_still_where_it_was(commit, name):
    assert list(broken(installed(commit), [name])) == []


@every_release
def test_the_names_in_the_manuals_examples_are_kept(commit):
    release = installed(commit)
    pages = [each.read_text(encoding="utf-8") for each in release.folder.glob("docs/*.md")]
    examples = [each for page in pages for each in re.findall(r"(?ms)^```python\n(.*?)^```", page)]
    names = set().union(*map(imports_in, examples))
    assert "conformance.lab.running:Lab" in names
    assert list(broken(release, names)) == []


@every_release
def test_the_names_that_a_conformance_check_is_written_with_are_kept(commit):
    """The manual has users write theirs after the release's own."""
    release = installed(commit)
    sources = [each.read_text(encoding="utf-8") for each in release.folder.glob("conformance/checks/*/*.py")]
    names = set().union(*map(imports_in, sources), ["conformance.suite.settings:Settings"]) - set(KEPT)
    assert "conformance.suite.check:control" in names
    assert list(broken(release, names)) == []


@every_release
def test_entry_points_are_still_declared_and_the_old_references_lead_somewhere(commit):
    old, new = (
        {
            (group, name): reference
            for group, entries in (
                each.project["entry-points"] | {"scripts": each.project["scripts"]}
            ).items()
            for name, reference in entries.items()
        }
        for each in both(commit)
    )
    assert old.keys() <= new.keys()
    assert TODAY.surface("names", *old.values()).keys() == set(old.values())


@every_release
def test_another_package_can_add_a_command(commit, tmp_path):
    (tmp_path / "greeting.py").write_text("def greet(name: str):\n    print('Hello,', name)\n")
    entries = {"slurmcd.commands": {"greet": "greeting:greet"}}
    write_metadata(tmp_path, {"name": "greeting", "version": "1", "entry-points": entries})
    program = "import runpy, sys; sys.path.append('.'); runpy.run_module('reconciler', run_name='__main__')"
    for version in both(commit):
        assert version.python("-c", program, "greet", "Ada", cwd=tmp_path).stdout == "Hello, Ada\n"


@every_release
def test_the_reference_of_values_is_printed_with_every_key_that_it_had(commit):
    old, new = (
        set(re.findall(r"(?m)^\| `([^`]+)`", each.python("-m", "reconciler.spec.reference").stdout))
        for each in both(commit)
    )
    assert old
    assert old - new == set()
