"""What node sets say of themselves, against slurm.conf."""

from collections.abc import Iterable, Iterator

from reconciler.findings import Finding, Origin, error
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles


def check_gres_types(files: SlurmFiles, sets: Iterable[tuple[str, str, Origin | None]]) -> Iterator[Finding]:
    """Each set has its name, its text for `slurmd --conf`, and its line. Slurm drops a GRES in silence."""
    reading = conf.read(files)
    view = conf.effective_of(reading.directives)
    line, known = view.get("GresTypes"), {each.lower() for each in view.items("GresTypes")}
    for name, text, at in () if reading.missing else sets:
        gres = conf.parse(SlurmFile(f"NodeName=n {text}"))[0].option("Gres") or ""
        for kind in sorted({each.partition(":")[0] for each in gres.lower().split(",")} - known - {""}):
            if origin := (line and line.origin) or at:
                message = (
                    f"Node set {name} has {kind}, which is not in GresTypes, so no job could ask for it."
                )
                yield error("gres-type-missing", origin, message, f"Add {kind} to GresTypes.")
