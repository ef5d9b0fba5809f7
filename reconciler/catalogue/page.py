"""Writes the manual's page: `python -m reconciler.catalogue.page > docs/reference/findings.md`."""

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


def parts() -> list[str]:
    # It is slow to import, and most runs of `check` need no catalogue.
    from importlib.resources import files

    return [files(__package__).joinpath(f"{name}.md").read_text(encoding="utf-8") for name in PARTS]


def page() -> str:
    return "\n".join([_GENERATED, *parts()])


if __name__ == "__main__":
    print(page(), end="")
