"""The manual lists the findings, commands and steps that the source has, and its links lead somewhere."""

import ast
import re
import tomllib
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

from reconciler.catalogue.page import page as findings_page
from reconciler.cli.main import COMMANDS
from reconciler.state.record import Record
from reconciler.state.status import State, Status
from reconciler.sync import pipeline

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SEVERITIES = {"error", "warning", "info"}
MAKERS = SEVERITIES | {"Finding", "Problem"}


def choices(node):
    return [*choices(node.body), *choices(node.orelse)] if isinstance(node, ast.IfExp) else [node]


def names_of(node):
    return {getattr(each, "id", None) or getattr(each, "attr", None) for each in choices(node)}


def passes_an_id_on(function):
    names = {each.id for each in ast.walk(function) if isinstance(each, ast.Name)}
    return "id" in [arg.arg for arg in function.args.args[:2]] and bool(names & MAKERS)


def ids_in(path):
    """Each id that a module gives, with the severities that can be read off the call."""
    module = ast.parse(path.read_text(encoding="utf-8"))
    constants = {
        ast.unparse(each.targets[0]): each.value for each in module.body if isinstance(each, ast.Assign)
    }
    functions = [each for each in ast.walk(module) if isinstance(each, ast.FunctionDef)]
    makers = MAKERS | {each.name for each in functions if passes_an_id_on(each)}
    makers |= {  # As in `report = warning if ... else info`.
        ast.unparse(each.targets[0])
        for each in ast.walk(module)
        if isinstance(each, ast.Assign) and names_of(each.value) <= SEVERITIES
    }
    for call in (each for each in ast.walk(module) if isinstance(each, ast.Call)):
        names = names_of(call.func)
        given = [each.value for each in call.keywords if each.arg == "id"]
        if names & makers:
            given += call.args[:1]
        elif not names & {"replace", "_replace"}:
            continue
        severities = names | {getattr(each, "value", None) for arg in call.args[1:2] for each in choices(arg)}
        for node in (each for one in given for each in choices(one)):
            if isinstance(node, ast.Name):
                node = constants.get(node.id, node)
            if isinstance(node, ast.Constant):
                yield node.value, severities & SEVERITIES
            else:
                is_passed_on = ast.unparse(node).rpartition(".")[2] == "id"
                assert is_passed_on, f"{path}:{call.lineno}: give the id as a literal or a module's constant"


@cache
def in_the_source():
    found = defaultdict(set)
    for package in ("reconciler", "conformance"):
        for path in (ROOT / package).rglob("*.py"):
            for id, severities in ids_in(path):
                found[id] |= severities
    return dict(found)


def in_the_manual():
    rows = re.findall(r"(?m)^\| `([^`]+)` \| ([^|]*) \|", findings_page())
    return [(id, set(re.split("[,;] ", severities))) for id, severities in rows]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def section(page, heading):
    """Up to the next heading of any level."""
    return re.search(rf"(?ms)^#+ {heading}\n(.*?)(?=^#|\Z)", prose(ROOT / "docs" / page))[1]


def first_column(text):
    return [
        name
        for cell in re.findall(r"(?m)^\|([^|]*)\|", text)
        for name in re.findall(r"`([\w-]+)[^`]*`", cell)
    ]


def anchors(page):
    """As GitHub makes them: a heading that is repeated gets -1, -2 and so on."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    counts = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in counts.items() for n in range(count)}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_findings_page_lists_each_id_of_the_source_once_and_no_other():
    listed, given = Counter(id for id, _ in in_the_manual()), Counter(in_the_source().keys())
    assert {"unlisted": [*given - listed], "surplus": [*listed - given]} == {"unlisted": [], "surplus": []}


def test_the_findings_page_has_each_severity_that_the_source_names():
    given = in_the_source()
    assert [id for id, listed in in_the_manual() if not given.get(id, set()) <= listed <= SEVERITIES] == []


def test_the_findings_page_is_made_from_the_catalogue():
    written = (ROOT / "docs/reference/findings.md").read_text(encoding="utf-8")
    assert written == findings_page(), "run: python -m reconciler.catalogue.page > docs/reference/findings.md"


def test_every_relative_link_and_anchor_resolves():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


def test_every_module_that_a_page_names_exists():
    sources = [
        f"/{path.relative_to(ROOT)}"
        for package in ("reconciler", "conformance", "slurmcd", "tests")
        for path in (ROOT / package).rglob("*.py")
    ]
    named = {(page.name, path) for page in PAGES for path in re.findall(r"`([\w/]+\.py)`", prose(page))}
    assert named
    assert [each for each in named if not any(path.endswith(f"/{each[1]}") for path in sources)] == []


def test_the_commands_page_has_every_command_and_each_field_of_a_cluster():
    status = Status(name="a", namespace="a", state=State.LIVE, desired_revision="")
    assert COMMANDS.keys() - first_column(section("reference/commands.md", "Commands")) == set()
    assert status.to_json().keys() - first_column(section("reference/commands.md", "JSON")) == set()


def test_the_architecture_page_has_each_route_with_its_steps_in_order():
    routes = {
        name: [step.__name__ for step in route]
        for name, route in vars(pipeline).items()
        if name.isupper() and isinstance(route, tuple)
    }
    make_live = routes.pop("MAKE_LIVE")
    rows = re.findall(r"(?m)^\| `(\w+)` \|.*\| (.*) \|$", section("explanation/architecture.md", "Routes"))
    listed = {
        name: re.findall(r"\w+", steps.replace("MAKE_LIVE", " ".join(make_live))) for name, steps in rows
    }
    assert listed == routes
    steps = [
        each for each in first_column(section("explanation/architecture.md", "One pass")) if each.islower()
    ]
    assert steps == ["check", *routes["NEW_COMMIT"]]


def test_the_architecture_page_has_the_layers_in_order():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    [layers] = [each["layers"] for each in project["tool"]["importlinter"]["contracts"] if "layers" in each]
    names = re.findall(r"\w+", " ".join(layers).replace("reconciler.", ""))
    assert first_column(section("explanation/architecture.md", "Layers")) == names


def test_the_architecture_page_has_the_records_format_and_fields():
    assert f"`state/record.py` | {Record.FORMAT} |" in section("explanation/architecture.md", "Stored state")
    stored = Record.empty().model_dump(by_alias=True)
    assert sorted(first_column(section("explanation/architecture.md", "The record"))) == sorted(stored)
