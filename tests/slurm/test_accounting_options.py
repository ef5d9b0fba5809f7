"""Every option that cluster.yaml takes is one that sacctmgr can set, and clear again."""

import pytest
from testcontainers.core.container import DockerContainer

from conformance.lab.images import RELEASES
from reconciler.slurm.sacctmgr import ASSOCIATION_OPTIONS, QOS_OPTIONS, Catalog, Entry, queries
from tests.slurm.test_the_slurm_image import ACCOUNTING

SAMPLES = {"Flags": "DenyOnLimit", "PreemptMode": "requeue", "QOS": "normal"}
SAMPLES |= {"Preempt": "normal", "DefaultQOS": "normal"}
SHOWN = [["show", "qos", "q", f"format={','.join(QOS_OPTIONS)}"]]
SHOWN += [["show", "associations", "wopl", "account=a", f"format={','.join(ASSOCIATION_OPTIONS)}"]]


def entries(qos, association):
    def options(keys):
        return {key: SAMPLES.get(key, "cpu=7" if "TRES" in key else "7") for key in keys}

    return [
        Entry("qos", "q", options=options(qos)),
        Entry("account", "a", "root", options(association)),
        Entry("user", "ada", "a", options(association), True),
    ]


@pytest.mark.parametrize("release", RELEASES)
def test_every_option_is_set_and_then_cleared(lab, release):
    with DockerContainer(lab.image(release), command="sleep infinity", init=True) as container:

        def run(*command):
            code, output = container.exec(list(command))
            assert code == 0, (command, output.decode())
            return output.decode()

        def keep(declared):
            catalog = Catalog("c", *(run("sacctmgr", "-nP", *words) for words in queries("c")))
            for step in [*catalog.additions(declared), *catalog.settings(declared)]:
                # The account that a user is first added to is their default already.
                if not step.words[-1].startswith("DefaultAccount"):
                    run("sacctmgr", "-i", *step.words)
            return [line.split("|") for words in SHOWN for line in run("sacctmgr", "-nP", *words).split()]

        run("sh", "-ec", f"{ACCOUNTING}\nsacctmgr -i add cluster c")
        bare = keep(entries([], []))

        full = keep(entries(QOS_OPTIONS, ASSOCIATION_OPTIONS))

        names = [QOS_OPTIONS, ASSOCIATION_OPTIONS, ASSOCIATION_OPTIONS]
        for keys, before, after in zip(names, bare, full, strict=True):
            assert [key for key, old, new in zip(keys, before, after, strict=True) if old == new] == []
        assert keep(entries([], [])) == bare
