"""One cluster's spec, loaded."""

from dataclasses import dataclass, field

from reconciler.findings import Finding, Origin
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.bases import Folder
from reconciler.spec.policy import Policy
from reconciler.spec.secrets import EncryptedSecret
from reconciler.spec.slinky.keys import DEFAULT_RELEASE
from reconciler.spec.sunk_versions import VERSIONS, SunkVersion
from reconciler.spec.value import NULL, Value


@dataclass(frozen=True, kw_only=True)
class ClusterSpec:
    name: str
    folder: str
    namespace: str
    context: str | None
    target: str
    sunk: str
    slurm: str
    # cluster.yaml over those of its bases, for a target's own keys and for the lines of the keys above.
    settings: Value
    # Where a finding goes when no line of the user's caused it.
    origin: Origin
    # The values files, merged and in the 8.2 layout: `given` alone, and `values` over the release's defaults.
    given: Value
    values: Value
    # These two are merged with those of its bases.
    extra_conf: SlurmFile
    files: SlurmFiles
    # What loading found, such as unknown keys. An error here does not stop rendering, so one run says all.
    findings: tuple[Finding, ...] = ()
    # The values files in the order of merging, and what they say before 7.x keys are moved.
    values_files: tuple[str, ...] = ()
    written: Value = NULL
    # The batch script that cluster.yaml names for the trial and the probe.
    trial: str = ""
    trial_path: str = ""
    # Set if the values are those of Slinky's chart, and not SUNK's: the name of the Helm release.
    release: str = ""
    # Its bases and then its own folder; and the extra.conf of each that has one, as written, by path.
    folders: tuple[Folder, ...] = ()
    extra_confs: SlurmFiles = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    # The batch script that must succeed here before the clusters after this one follow.
    smoke: str = ""
    # From its own secrets/ and its bases', in the order of their names.
    secrets: tuple[EncryptedSecret, ...] = ()
    # The features to leave off whatever it says, each with a digest of its values. sync/dormant.py sets it.
    dormant: dict[str, str] = field(default_factory=dict)

    @property
    def slinky(self) -> str:
        return self.settings.get("slinky").text or DEFAULT_RELEASE

    @property
    def sunk_version(self) -> SunkVersion:
        return VERSIONS[self.sunk]

    @property
    def domain(self) -> str:
        """That of its Kubernetes cluster."""
        return self.settings.get("clusterDomain").text.removesuffix(".") or "cluster.local"
