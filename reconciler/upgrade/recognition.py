"""The rules see only keys that slurmcd knows, so silence about any other must not pass for a go."""

from collections.abc import Sequence

from reconciler.findings import Finding, Origin, Refusal, error, first_few
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.keys import VALUES
from reconciler.spec.layers import read_layers
from reconciler.spec.legacy import first_old_key, moved_keys, stranded_keys
from reconciler.spec.slinky import keys as slinky_keys
from reconciler.spec.tree import Tree
from reconciler.spec.yamlfile import RETYPE_SPACES
from reconciler.upgrade.products import SLINKY, SUNK, Product
from reconciler.upgrade.subject import has_slinkys_values, is_bare

WRONG_PRODUCT = "wrong-product"
NOT_READ = "values-not-read"


def unseen_keys(spec: ClusterSpec, said: Sequence[Finding]) -> list[Finding]:
    """Unknown keys that no rule has named, those that a no-break space hides, and values kept elsewhere."""
    named = {(each.file, each.line) for each in said if each.id == "config-schema"}
    return [
        each
        for each in spec.findings
        if each.fix == RETYPE_SPACES
        or each.id == NOT_READ
        or (each.id == "unknown-key" and (each.file, each.line) not in named)
    ]


def misfit(spec: ClusterSpec, tree: Tree, product: Product) -> Finding | None:
    """Why `product` does not run these files, so that its rules would find nothing in them."""
    at = spec.settings.get("target").origin or spec.origin
    is_controller = spec.target == "managed" and is_bare(spec)
    if product is SUNK and (is_controller or has_slinkys_values(spec, tree)):
        what = (
            "This is a Controller of Slinky's" if is_controller else "These are the values of Slinky's chart"
        )
        fix = f"Give a release of Slinky or of Slurm, such as --to {SLINKY.releases[-1]}."
        return error(WRONG_PRODUCT, at, f"{what}, which no upgrade of SUNK concerns.", fix)
    if product is SLINKY and spec.target not in ("slinky", "managed"):
        what = "These are SUNK's values" if is_bare(spec) else f"This cluster is on the {spec.target} target"
        fix = f"Give a release of SUNK or of Slurm, such as --to {SUNK.releases[-1]}."
        return error(WRONG_PRODUCT, at, f"{what}, which no upgrade of Slinky concerns.", fix)
    return None


def wrong_start(spec: ClusterSpec, old: str) -> Finding:
    """For --fix, when the files look like 7.x and --from names 8.x. The two need different edits."""
    at, sign = spec.settings.get("sunk").origin or spec.origin, "These files name SUNK 7.x"
    remedy = "correct the chart's version here"
    if first := first_old_key(spec.written):
        at, sign = first[1].origin or at, f"{first[0]} is a key of SUNK 7.x"
        names = first_few([*moved_keys(spec.written), *stranded_keys(spec.given)] or [first[0]], 6)
        remedy = f'move or remove {names}: the manual lists their new places under "SUNK 7.x keys"'
    message = f"{sign}, but --from says {old}. The two need different edits, so no file was changed."
    fix = f"If the cluster runs 7.x, name that release, as in --from 7.5. If it runs {old}, {remedy}."
    return error("wrong-start", at, message, fix)


def refuse_foreign_files(spec: ClusterSpec, tree: Tree) -> None:
    # On the helm target, a whole file may be for a wrapper chart's own templates.
    if spec.target == "helm":
        return
    findings = []
    whose, known = ("Slinky's", slinky_keys.VALUES) if spec.release else ("SUNK's", VALUES)
    for file in spec.values_files:
        keys = read_layers(tree, [(file, None)], spec.target)[0].entries
        if keys and not any(key in known.keys for key in keys):
            message = f"No key of this file is one of {whose} values, so nothing in it can be rehearsed."
            fix = f"Give the values of {whose} slurm chart, and mind the keys' letter case."
            findings.append(error("unknown-key", Origin(file), message, fix))
            findings += [each for each in unseen_keys(spec, ()) if each.file == file]
    if findings:
        raise Refusal(*findings)
