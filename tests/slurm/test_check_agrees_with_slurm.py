"""`check` against real slurmctld. SLURMCD_MUTATIONS (for each release) and SLURMCD_SEED widen the search."""

import os
import random
import shlex

import pytest
from testcontainers.core.network import Network

from reconciler.findings import errors_in
from reconciler.slurm.hostlist import compress, expand
from tests.support.boot_oracle import HERE, PLUMBING, boot_all
from tests.support.conf_examples import EXAMPLES, findings_of
from tests.support.conf_mutations import mutated_files, valid_files, with_plumbing
from tests.support.disagreements import explanation
from tests.support.scratch_slurm import idle_container

COUNT = int(os.environ.get("SLURMCD_MUTATIONS", "75"))
SEED = int(os.environ.get("SLURMCD_SEED", "0"))


@pytest.fixture(scope="module", params=["26.05", "24.11"])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def shell(lab, release):
    # A mutation may turn a node's address into anything, so the network leads nowhere. With none at all,
    # glibc resolves no address and slurmctld can't listen.
    with Network(docker_network_kw={"internal": True}) as network:
        options = {"cap_drop": [], "entrypoint": ["sh", "-c", "sleep 7200 & wait"]}
        with idle_container(lab.image(release), user="0", network_mode=network.name, **options) as shell:
            yield shell


def unexplained(shell, release, cases):
    found = []
    for files, boot in zip(cases, boot_all(shell, cases), strict=True):
        findings = findings_of(files, release)
        agree = boot.verdict == ("refused" if errors_in(findings) else "booted")
        if not agree and not explanation(findings, boot):
            found.append((files, findings, boot))
    return found


def test_the_configurations_that_are_mutated_boot(shell, release):
    cases = {str(files): files for files in (valid_files(random.Random(seed), release) for seed in range(60))}
    boots = boot_all(shell, [with_plumbing(files) for files in cases.values()])
    assert {boot.verdict for boot in boots} == {"booted"}, boots


def test_slurm_confirms_the_example_of_each_rule(shell, release):
    assert not unexplained(
        shell, release, [example.files for example in EXAMPLES if example.release == release]
    )


def test_check_and_slurm_agree_on_mutated_configurations(shell, release):
    first = SEED + (1_000_000 if release == "24.11" else 0)
    assert not unexplained(
        shell, release, [mutated_files(seed, release) for seed in range(first, first + COUNT)]
    )


def test_host_lists_expand_as_scontrol_expands_them(shell):
    rng = random.Random(SEED)

    def numbers():
        low = rng.randrange(110)
        return f"{low:0{rng.randint(1, 3)}}" + rng.choice(("", f"-{low + rng.randrange(4)}"))

    def item():
        brackets = [
            f"[{','.join(numbers() for _ in range(rng.randint(1, 2)))}]" for _ in range(rng.randrange(3))
        ]
        return rng.choice(("n", "gpu-", "r1n")) + "x".join(brackets)

    lists = [",".join(item() for _ in range(rng.randint(1, 3))) for _ in range(40)]
    lists += [compress(expand(text)) for text in lists]
    script = f"mkdir -p {HERE}; export SLURM_CONF={HERE}/client.conf; echo '{PLUMBING}' > $SLURM_CONF\n"
    script += "".join(f"scontrol show hostnames {shlex.quote(text)} | xargs\n" for text in lists)
    assert [line.split() for line in shell.run(script).out.splitlines()] == list(map(expand, lists))
