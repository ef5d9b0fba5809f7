"""The operator writes topology.yaml, and TopologyPlugin only picks its default entry."""

from collections.abc import Iterator

from reconciler.findings import error, info, warning
from reconciler.render.settings import find, text_of
from reconciler.render.user_section import user_settings
from reconciler.topology.plan import CHOSEN_BY
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step
from reconciler.upgrade.v8_2.topology_sources import is_generated

ID = "topology-plugin"
_SCATTERED = " A job's nodes will no longer be chosen close together."


def rule(crossing: Crossing) -> Iterator[Result]:
    written = crossing.slurm_setting("TopologyPlugin")
    plugin = text_of(crossing.after.values.at("slurmConfig.TopologyPlugin"))
    at, kind = crossing.at(written), CHOSEN_BY.get(plugin)
    if kind is None:
        message = (
            f"TopologyPlugin is {plugin[:60]!r}, which SUNK 8.2 does not take. Its operator stops updating "
            "the cluster, and reports that in the SlurmClusterAvailable condition."
        )
        yield error(ID, at, message, "Set it to topology/tree, topology/block or topology/flat.")
        return
    if not is_generated(crossing):
        return
    today = text_of(crossing.before.values.at("slurmConfig.TopologyPlugin"))
    cause = f"is {plugin}{'' if written.text else ' by default'}" if plugin else "is unset"
    message = (
        f"TopologyPlugin {cause}, so the default topology in the generated topology.yaml is topology/{kind}."
    )
    if kind == CHOSEN_BY.get(today):
        yield info(ID, at, message)
    else:
        yield warning(
            ID,
            at,
            f"{message} Today it is {today}.{_SCATTERED * (kind == 'flat')}",
            f"Set TopologyPlugin to {today}.",
        )
    line = find(user_settings(crossing.after), "TopologyPlugin")
    if line and line.origin and CHOSEN_BY.get(line.value) != kind:
        message = f"Slurm ignores this line once topology.yaml exists, and places jobs by topology/{kind}."
        yield warning(ID, line.origin, message, "Set slurmConfig.TopologyPlugin instead.")
    yield Difference(
        "Slurm files", "generated topology", f"topology.conf ({today})", f"topology.yaml (default {kind})"
    )
    yield Step(Stage.WATCH, "Point anything that reads the topology-conf ConfigMap at its topology.yaml key.")
