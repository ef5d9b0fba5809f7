"""A chart's files, from the user's repository or from a chart repository."""

from reconciler.findings import Origin, Refusal, error
from reconciler.spec.text import list_files, read_text
from reconciler.spec.tree import Tree, TreeError, inside
from reconciler.spec.yamlfile import parse_yaml
from reconciler.targets.helm.charts import EXACT_VERSION, Chart
from reconciler.targets.helm.program import Files, HelmSaysNo, pull

MAX_CHART_BYTES = 32 << 20


def files_of(chart: Chart, tree: Tree) -> Files:
    if chart.path is None:
        return (("chart.tgz", _fetched(chart)),)
    if chart.path.endswith(".tgz"):
        return (("chart.tgz", _read(tree, chart.path, chart.origin)),)
    _require_pinned(tree, inside(f"./{chart.path}/Chart.yaml"), chart.origin)
    files, size = [], 0
    for path in list_files(tree, chart.path):
        content = _read(tree, path, chart.origin)
        files.append((f"chart/{inside(path.removeprefix(f'{chart.path}/'))}", content))
        if (size := size + len(content)) > MAX_CHART_BYTES:
            message = f"The files of {chart.name} come to more than {MAX_CHART_BYTES >> 20} MiB."
            raise Refusal(error("too-large", chart.origin, message, "Keep only the chart in its folder."))
    return tuple(files)


def _fetched(chart: Chart) -> bytes:
    try:
        return pull(chart.repository, chart.chart, chart.version)
    except HelmSaysNo as said:
        message = f"Chart {chart.chart} {chart.version} can't be fetched: {str(said)[-400:]}"
        fix = "Correct its repository, name or version."
        raise Refusal(error("chart-not-found", chart.origin, message, fix)) from None


def _read(tree: Tree, path: str, at: Origin) -> bytes:
    try:
        return tree.read(path)
    except TreeError as problem:
        raise Refusal(
            error("unreadable-file", at, f"{path} {problem}.", "Correct the chart's path.")
        ) from None


def _require_pinned(tree: Tree, path: str, at: Origin) -> None:
    """helm fetches what a wrapper chart depends on, and one commit must always mean the same objects."""
    for each in parse_yaml(path, read_text(tree, path, at))[0].get("dependencies").elements:
        name, repository = each.get("name").text, each.get("repository").text
        if repository.startswith("file:"):
            message, fix = f"{name} is outside the chart's folder.", "Move it to the chart's charts/."
        elif repository and not EXACT_VERSION.fullmatch(each.get("version").text):
            message, fix = f"The version of {name} is not pinned.", "Write one exact version, such as 8.2.0."
        else:
            continue
        raise Refusal(error("bad-chart", each.origin or at, message, fix))
