import json
import shlex
from collections.abc import Callable
from functools import partial

from conformance.checks.containers.scenario import ONE_WORKER, on_worker
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Unsupported, check, control, must_fail

_CONFIG = {
    "ociVersion": "1.0.0",
    "root": {"path": "rootfs"},
    "process": {"cwd": "/", "user": {"uid": 0, "gid": 0}, "env": ["PATH=/usr/bin"]},
    "mounts": [
        {"destination": "/usr", "source": "/usr", "options": ["rbind", "ro"]},
        {"destination": "/proc", "source": "/proc", "options": ["rbind"]},
        *(
            {"destination": each, "type": "tmpfs", "source": "tmpfs"}
            for each in ("/dev", "/tmp", "/var/spool")
        ),
    ],
    "linux": {"namespaces": [{"type": "user"}, {"type": "mount"}]},
}
_MAKE_BUNDLE = f"""rm -rf /tmp/bundle /tmp/out && mkdir -p /tmp/bundle/rootfs && cd /tmp/bundle &&
ln -s usr/bin usr/lib usr/lib64 rootfs/ && touch rootfs/marker &&
mkdir -p rootfs/usr rootfs/proc rootfs/dev rootfs/tmp rootfs/var/spool &&
printf %s {shlex.quote(json.dumps(_CONFIG))} >config.json"""
_WHERE = "'test -e /marker && echo inside || echo outside'"
_WAYS = {
    "srun": f"srun --container=/tmp/bundle sh -c {_WHERE}",
    "srun in an allocation": f"salloc --quiet srun --container=/tmp/bundle sh -c {_WHERE}",
    "sbatch": f"sbatch --wait -o /tmp/out --container=/tmp/bundle --wrap {_WHERE}",
}
_AS_ADA = "setpriv --reuid=2001 --regid=2001 --clear-groups"


def _run(sh: Callable[[str], str], way: str, user: str = _AS_ADA) -> list[str]:
    """The words that the job has printed, and then its exit code."""
    command = f"{user} {_WAYS[way]} 2>&1; code=$?; cat /tmp/out 2>/dev/null; echo $code"
    return sh(f"{_MAKE_BUNDLE} && cd /tmp && {command}").split()


def _must_be_refused(said: list[str], why: str) -> None:
    assert "outside" not in said, f"The job ran outside its container: {said}"
    assert why in " ".join(said) and said[-1] != "0", said


def _deploy(cluster: Reconciled, runtime: str | None) -> list[str]:
    """Returns the ids of the findings."""
    before = cluster.incarnations()
    cluster.edit("cluster.yaml", {"containers": runtime and {"runtime": runtime}})
    status = cluster.deploy()
    assert cluster.incarnations() == before
    return [each.id for each in status.findings]


@check(
    "containers-crun-runs-the-job",
    "With containers.runtime, an ordinary user's srun and sbatch MUST run inside their --container, "
    "with no pod restarted.",
    on=ONE_WORKER,
)
def crun_runs_the_job(cluster: Reconciled) -> None:
    sh = partial(on_worker, cluster)
    if not sh("command -v crun || true"):
        raise Unsupported("The image has no crun.")
    assert "container-runtime-unusable" not in _deploy(cluster, "crun")

    for way in _WAYS:
        assert _run(sh, way)[-2:] == ["inside", "0"], way


@check(
    "containers-no-runtime-fails-the-job",
    "With no runtime configured, a job that asks for --container MUST fail and say why, and drain no node.",
    on=ONE_WORKER,
)
def no_runtime_fails_the_job(cluster: Reconciled) -> None:
    _deploy(cluster, None)

    for way in _WAYS:
        _must_be_refused(_run(partial(on_worker, cluster), way), "no container runtime")
    assert cluster.sh("srun --immediate=60 echo ran") == "ran"


@check(
    "containers-no-crun-is-reported",
    "On a worker without crun, the commit MUST warn of it, and a job that asks for --container fail.",
    on=ONE_WORKER,
)
def no_crun_is_reported(cluster: Reconciled) -> None:
    sh = partial(on_worker, cluster)
    # A stand-in for an image without crun: it is moved away, and the worker's last answer forgotten.
    _deploy(cluster, None)
    crun = sh("command -v crun || true")
    sh(f'[ -z "{crun}" ] || mv {crun} /tmp/crun')
    cluster.kubectl("annotate", "pod", *map(cluster.pod_of, cluster.workers()), "slurmcd.io/containers-")
    try:
        assert "container-runtime-unusable" in _deploy(cluster, "crun")
        _must_be_refused(_run(sh, "srun"), "has no crun")
    finally:
        sh(f'[ -z "{crun}" ] || mv /tmp/crun {crun}')
        cluster.kubectl("annotate", "pod", *map(cluster.pod_of, cluster.workers()), "slurmcd.io/containers-")


@control(
    "containers-plain-runs-it-outside",
    "With no oci.conf, plain Slurm MUST run the same job outside its container.",
)
def plain_runs_it_outside(plain: Plain) -> None:
    plain.start()

    with must_fail("outside its container"):
        _must_be_refused(_run(plain.sh, "srun", user=""), "no container runtime")
