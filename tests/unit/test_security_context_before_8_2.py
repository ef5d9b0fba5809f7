import pytest

from reconciler.render.node_sets import node_sets
from reconciler.render.pods import container_settings
from reconciler.render.slurm_files import slurm_files
from tests.support.specs import load, places

VALUES = """\
controller: {securityContext: {runAsUser: 5, procMount: Default}}
compute: {securityContext: {procMount: Default}, nodes: {a: {enabled: true}}}
accounting: {securityContext: {procMount: Default}}
"""


@pytest.mark.parametrize(("sunk", "applies"), [("8.1", False), ("8.2", True)])
def test_only_five_fields_of_the_controllers_and_computes_context_apply_before_8_2(sunk, applies):
    spec = load(VALUES, sunk=sunk)
    components = [spec.values.get("controller"), node_sets(spec)[0][0].values, spec.values.get("accounting")]
    contexts = [container_settings(spec, component)["securityContext"] for component in components]
    assert ["procMount" in context for context in contexts] == [applies, applies, True]
    assert contexts[0]["runAsUser"] == 5
    ignored = [("no-effect", "v0.yaml", 1), ("no-effect", "v0.yaml", 2)]
    assert places(slurm_files(spec, [], {})[1]) == ([] if applies else ignored)
