"""Building images in the lab's engine, above all Slurm's, from images/slurm/Dockerfile."""

from collections.abc import Mapping
from pathlib import Path

from conformance.lab.cache import fingerprint
from conformance.lab.offline import engine
from conformance.lab.programs import run, step
from reconciler.findings import Trouble

REPOSITORY = "localhost/slurmcd-slurm"
LAB_IMAGE = f"{REPOSITORY}:lab"
RELEASES = ("26.05", "24.11")
# Slinky needs Slurm 25.11 or later.
FOR_SLINKY = f"{REPOSITORY}-slinky:{RELEASES[0]}"
_INPUTS_LABEL = "io.slurmcd.inputs"


def project_folder(name: str) -> Path:
    """A folder from the top of the checkout. A wheel carries it as data of this package."""
    package = Path(__file__).parents[1]
    packaged = package / "data" / name
    return packaged if packaged.is_dir() else package.parent / name


def slurm_image(release: str) -> str:
    if release not in RELEASES:
        raise Trouble(f"The lab has no Slurm {release!r}.", f"Choose {' or '.join(RELEASES)}.")
    return f"{REPOSITORY}:{release}"


def is_built(name: str, inputs: str) -> bool:
    return bool(run("docker", "images", "--quiet", f"--filter=label={_INPUTS_LABEL}={inputs}", name))


def build(
    name: str,
    dockerfile: Path,
    context: Path,
    *,
    offline: bool,
    arguments: Mapping[str, str] | None = None,
    inputs: str = "",
) -> None:
    """Build an image. `inputs` is a fingerprint of what goes into it, for `is_built` to find."""
    if offline:
        engine.provide_bases(dockerfile)
    options = [f"--build-arg={key}={value}" for key, value in (arguments or {}).items()]
    options += [f"--label={_INPUTS_LABEL}={inputs}", *(engine.BUILD_OPTIONS if offline else ())]
    with step(f"Building {name}"):
        run("docker", "build", f"--tag={name}", f"--file={dockerfile}", "--force-rm", *options, context)


def build_slurm(release: str, *, offline: bool) -> str:
    name, folder = slurm_image(release), project_folder("images") / "slurm"
    inputs = fingerprint(folder)
    if not is_built(name, inputs):
        arguments = {"SLURM": release}
        build(name, folder / "Dockerfile", folder, offline=offline, arguments=arguments, inputs=inputs)
    return name


def build_for_slinky(base: str, *, offline: bool) -> str:
    folder = project_folder("images") / "slinky"
    inputs = fingerprint(folder, run("docker", "image", "inspect", "--format={{.Id}}", base))
    if not is_built(FOR_SLINKY, inputs):
        dockerfile = folder / "Dockerfile"
        build(FOR_SLINKY, dockerfile, folder, offline=offline, arguments={"BASE": base}, inputs=inputs)
    return FOR_SLINKY
