"""What no scratch Slurm may do: reach a real node or service, or run a program of the user's."""

from collections.abc import Collection

from reconciler.preflight import overrides
from reconciler.preflight.image import Image
from reconciler.preflight.scratch import Scratch
from reconciler.slurm.keys import RELEASES, keys_of

# Each names a plugin that runs a program, or talks to another service.
_OUTWARD = """AcctGatherEnergyType AcctGatherFilesystemType AcctGatherInterconnectType AcctGatherProfileType
    CliFilterPlugins FederationParameters JobSubmitPlugins MetricsType NodeFeaturesPlugins PowerAction
    PrEpPlugins PrioritySiteFactorPlugin RebootProgram SrunEpilog SrunProlog"""
ACTS_ON_THE_WORLD = {
    *(key.name for release in RELEASES for key in keys_of(release).values() if key.type == "program"),
    *_OUTWARD.split(),
}
# `overrides.as_controller` replaces these, since power saving needs them.
_STOOD_IN_FOR = {"SuspendProgram", "ResumeProgram"}
# A scratch Slurm knows none of the site's people. guards/rules/limits.py judges these.
_WHO_MAY_USE = ("allowaccounts", "allowgroups", "denyaccounts")


def disarm(scratch: Scratch, image: Image, *, keep: Collection[str] = (), port: int = 0) -> None:
    """With no `port`, for a controller that runs alone."""
    overrides.isolate(scratch, image, port)
    if not port:
        overrides.as_controller(scratch, image, ())
    overrides.without_database(scratch)
    scratch.drop(*ACTS_ON_THE_WORLD - _STOOD_IN_FOR - {*keep})
    # No scratch job gets a namespace, and Slurm won't start with these once PrologFlags is dropped.
    scratch.drop("NamespaceType", "JobContainerType")
    scratch.empty("acct_gather.conf")
    # It would call its nodes as it starts, and give them all up at once.
    scratch.drop_items("SlurmctldParameters", lambda flag: flag.lower() == "reconfig_on_restart")
    scratch.override("MailProg", "/bin/true")
    scratch.override("DebugFlags", "NO_CONF_HASH")
    scratch.edit_options("NodeName", ("bcastaddr",), ("NodeAddr", image.loopback))
    scratch.edit_options("PartitionName", _WHO_MAY_USE)
