import pytest

from reconciler.checks.files import check_files
from reconciler.findings import errors_in
from reconciler.render.node_sets import node_sets
from reconciler.render.slurm_files import slurm_files
from reconciler.spec.folder import FolderTree
from reconciler.spec.load import load_values
from tests.support.rendering import OWNED


@pytest.mark.parametrize(
    ("overlays", "found", "gpu_conf"),
    [
        ([], {"gpus-without-gres"}, "Features=gpu-workers"),
        (
            ["eks"],
            {"memory-without-unit", "unknown-definition"},
            "Features=gpu-workers,gpu,l4 Gres=gpu:l4:1 CPUs=4",
        ),
        (
            ["generic"],
            {"node-selector-ignored", "gpu-count-missing"},
            "Features=gpu-workers Gres=gpu:REPLACE_ME:1",
        ),
    ],
)
def test_coreweaves_files_render_with_warnings_only(shared, overlays, found, gpu_conf):
    paths = [f"sunk-anywhere-{name}.yaml" for name in ["base", *overlays]]
    spec = load_values(FolderTree(shared / "corpus" / "sunk"), paths, sunk="7")
    sets, findings = node_sets(spec)
    files, more = slurm_files(spec, sets, OWNED)
    assert [each.name for each in sets] == ["cpu-workers", "gpu-workers"]
    assert sets[1].conf == gpu_conf
    assert {finding.id for finding in findings + more} == found
    assert errors_in(findings + more + check_files(files, spec.slurm, spec.origin)) == []
