import shutil

import pytest

from reconciler.candidate import candidates_at
from reconciler.kube.client import Clients


@pytest.mark.parametrize("overlay", ["base", "eks", "generic"])
def test_the_rendered_objects_pass_strict_validation(shared, apiserver, tmp_path, overlay):
    folder = tmp_path / "clusters" / overlay
    shutil.copytree(shared / "corpus" / "sunk", folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    template = folder / "sunk-anywhere-generic.yaml"
    template.write_text(template.read_text().replace("ClassName: REPLACE_ME", "ClassName: standard"))
    files = dict.fromkeys(f"sunk-anywhere-{each}.yaml" for each in ("base", overlay))
    (folder / "cluster.yaml").write_text(f"sunk: '7'\nvalues: [{', '.join(files)}]\n")
    spec, rendered = next(candidates_at(folder)).accepted()
    kube = Clients(kubeconfig=apiserver.kubeconfig).get()
    kube.ensure_namespace(spec.namespace)
    kinds = [kube.apply(each)["kind"] for each in rendered.objects]
    assert kinds.count("StatefulSet") >= 2
