import contextlib
import secrets
import threading

import pytest

from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.kube.lease import Lease
from reconciler.kube.ref import Ref
from tests.support.relay import Relay
from tests.support.waiting import eventually

LONG = 3600  # Nothing that a test sees can then come of the Lease's running out, or of its next renewal.


@pytest.fixture
def name():
    return f"lease-{secrets.token_hex(4)}"


@pytest.fixture
def stand(apiserver, name):
    with contextlib.ExitStack() as stack:

        def stand(identity, duration, kubeconfig=apiserver.kubeconfig, **options):
            kube = Clients(kubeconfig=kubeconfig).get()
            lease = Lease(kube, "default", name, identity, duration=duration, **options)
            lease.start()
            stack.callback(lease.release)
            return lease

        yield stand


def test_one_of_many_leads_and_hands_over_as_it_stops(stand):
    leases = [stand(f"replica-{n}", LONG) for n in range(4)]
    while leases:
        eventually(lambda: any(lease.term() for lease in leases))
        eventually(lambda: len({lease.holder for lease in leases}) == 1 and leases[0].holder)
        [leader] = [lease for lease in leases if lease.term()]
        leader.release()
        assert leader.term() is None
        leases.remove(leader)


def test_a_leader_that_is_cut_off_stops_writing_before_another_leads(stand, apiserver, tmp_path):
    with contextlib.closing(Relay(apiserver, tmp_path)) as relay:
        first = stand("first", 3, relay.kubeconfig)
        term = eventually(first.term)
        writer = Clients(may_write=lambda: first.term() == term, kubeconfig=apiserver.kubeconfig).get()
        overlaps = []
        relay.go_dead()
        second = stand("second", 3, on_change=lambda: overlaps.append(second.term() and first.term()))
        eventually(second.term)
        assert not any(overlaps)
        assert first.problem
        relay.come_back()
        second.release()
        assert eventually(first.term) != term
        with pytest.raises(Trouble, match="not the leader"):
            writer.delete(Ref("v1", "ConfigMap", "default", "anything"))


def test_a_deleted_lease_does_not_make_two_leaders(stand, apiserver, name):
    first = stand("first", LONG)
    eventually(first.term)
    rounds = []
    second = stand("second", 2, on_change=lambda: rounds.append(1))
    eventually(lambda: second.holder == "first")
    Clients(kubeconfig=apiserver.kubeconfig).get().delete(
        Ref("coordination.k8s.io/v1", "Lease", "default", name)
    )
    rounds.clear()
    eventually(lambda: len(rounds) > 12)  # More than its own duration.
    assert (bool(first.term()), second.term()) == (True, None)


def test_a_standby_can_make_the_leader_fetch(stand):
    nudged = threading.Event()
    leader = stand("leader", LONG, on_nudge=nudged.set)
    term = eventually(leader.term)
    standby = stand("standby", LONG)
    for _ in range(3):
        nudged.clear()
        standby.nudge()
        assert nudged.wait(60)
    assert (leader.term(), standby.term()) == (term, None)
