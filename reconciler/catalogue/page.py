"""Writes the manual's page: `python -m reconciler.catalogue.page > docs/reference/findings.md`."""

from importlib.resources import files

PARTS = (
    "introduction",
    "several_steps",
    "loading",
    "rendering",
    "people",
    "directory",
    "slurm_files",
    "preflight",
    "trial",
    "holds",
    "rollbacks",
    "live",
    "operators",
    "helm",
    "importing",
    "rehearsing",
)
_GENERATED = "<!-- Generated from reconciler/catalogue/*.md by `python -m reconciler.catalogue.page`. -->\n"


def page() -> str:
    parts = (files(__package__).joinpath(f"{name}.md").read_text(encoding="utf-8") for name in PARTS)
    return "\n".join([_GENERATED, *parts])


if __name__ == "__main__":
    print(page(), end="")
