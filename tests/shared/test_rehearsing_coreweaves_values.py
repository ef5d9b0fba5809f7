import json
import shutil

from typer.testing import CliRunner

from reconciler.cli.main import app


def test_the_eks_values_lack_sys_resource_and_fix_adds_that_line_alone(shared, tmp_path):
    names = ("sunk-anywhere-base.yaml", "sunk-anywhere-eks.yaml")
    base, eks = (shutil.copyfile(shared / "corpus/sunk" / name, tmp_path / name) for name in names)
    base_bytes, eks_lines = base.read_bytes(), eks.read_bytes().splitlines(keepends=True)

    def findings(*flags):
        arguments = ["rehearse", str(base), str(eks), "--to", "8.2", "--format", "json", *flags]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0
        return [(each["id"], each["file"], each["line"]) for each in json.loads(result.stdout)["findings"]]

    before = findings()
    assert before[0][0] == "release-between"
    assert ("sys-resource", eks.name, 105) in before

    findings("--fix")
    assert "sys-resource" not in [id for id, _, _ in findings()]
    assert base.read_bytes() == base_bytes
    assert eks.read_bytes() == b"".join([*eks_lines[:109], b"        - SYS_RESOURCE\n", *eks_lines[109:]])
