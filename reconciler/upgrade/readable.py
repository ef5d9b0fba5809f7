"""A value of the wrong type stops loading. Setting it aside lets the rules judge all the others."""

from collections.abc import Callable

from reconciler.findings import Finding, Refusal, errors_in
from reconciler.spec.keys import VALUES
from reconciler.spec.layers import read_layers
from reconciler.spec.tree import Tree
from reconciler.spec.typecheck import TypeCheck
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.outline import Outline
from reconciler.upgrade.splices import removal, wrapper_of


def readable(tree: Tree, load: Callable[[Tree], object]) -> tuple[Tree, list[Finding]]:
    """A tree that loads, with every line where it was, and the errors about what it leaves out."""
    try:
        load(tree)
        return tree, []
    except Refusal as refusal:
        errors = errors_in(refusal.findings)
        if any(error.id != "wrong-type" for error in errors):
            raise
        try:
            draft = _without(Draft(tree), set(errors))
            load(draft)
        except Refusal:
            raise refusal from None
        return draft, errors


def _without(draft: Draft, errors: set[Finding]) -> Draft:
    for file in {error.file for error in errors}:
        check = TypeCheck(VALUES, [file])
        check.run(read_layers(draft, [(file, None)], "helm")[0])
        for path in dict.fromkeys(_up_to_list(path) for path, found in check.wrong if found in errors):
            outline = Outline(draft.text(file))
            draft = draft.spliced((file, each) for each in removal(outline, (*wrapper_of(outline), *path)))
    return draft


def _up_to_list(path: tuple[str, ...]) -> tuple[str, ...]:
    last = next((index for index, key in enumerate(path) if "[" in key), len(path) - 1)
    return (*path[:last], path[last].partition("[")[0])
