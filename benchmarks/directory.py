"""From a directory of 10,000 users with RSA keys to a cluster that has them, and what it writes after that.

Run it as `slurmcd lab run -- python -m benchmarks.directory [USERS]`. It needs Debian's slapd.
"""

import sys
import tempfile
import time
from pathlib import Path

from conformance.driver import Cluster
from conformance.lab.images import LAB_IMAGE
from conformance.lab.openldap import PASSWORD, OpenLdap, group, made_up_key, user
from conformance.subjects.whole import small_accounting

GROUPS, INTERVAL, MOST_SECONDS = 100, 5, 60


def seconds_until(cluster: Cluster, users: int) -> float:
    """Until the health counts them, which is after the pods and the database have them."""
    start = time.monotonic()

    def has_them() -> bool:
        status = cluster.status()
        listed = status and status.health and status.health.directory
        return bool(listed and listed.is_current and listed.users == users)

    cluster.eventually(has_them, f"{users} users", 900)
    return time.monotonic() - start


def versions(cluster: Cluster) -> str:
    each = "{.metadata.name} {.metadata.resourceVersion} "
    return cluster.kubectl("get", "configmaps,secrets,pods", f"-ojsonpath={{range .items[*]}}{each}{{end}}")


def main(count: int) -> None:
    names = [f"user{number}" for number in range(count)]
    entries = [user(name, 10_000 + number, made_up_key(512)) for number, name in enumerate(names)]
    entries += [group(f"team{number}", 5000 + number, *names[number::GROUPS]) for number in range(GROUPS)]
    with (
        tempfile.TemporaryDirectory() as folder,
        OpenLdap(Path(folder, "ldap"), entries) as ldap,
        Cluster(Path(folder), "benchmark-directory") as cluster,
    ):
        login = {
            "enabled": None,
            "common": {"pod": {"resources": {"requests": {"cpu": "10m", "memory": "32Mi"}}}},
        }
        nsscache = {**ldap.values(), "fetchInterval": INTERVAL}
        workers = {"nodes": {"cpu": {"replicas": 1}}}
        cluster.deploy(
            values={**small_accounting(LAB_IMAGE), "login": login, "nsscache": nsscache, "compute": workers}
        )
        # Until now there was no password. The time includes the wait for the next fetch.
        cluster.kubectl(
            "create", "secret", "generic", "directory", f"--from-literal=nsscache-ldap-password={PASSWORD}"
        )
        at_first = seconds_until(cluster, count)
        assert int(cluster.sh("sacctmgr -nP show associations format=user | grep -c ^user")) == count
        for component in ("login", "slurmd"):
            assert cluster.sh(f"sh /etc/slurmcd/scripts/keys_of.sh {names[-1]}", cluster.pod(component))
        cluster.sh(
            f"setpriv --reuid {names[-1]} --regid {names[-1]} --init-groups sbatch -A cw-sup -H --wrap true"
        )
        ldap.put(user("newcomer", 9000, made_up_key()))
        one_more = seconds_until(cluster, count + 1)
        time.sleep(3 * INTERVAL)
        before = versions(cluster)
        time.sleep(8 * INTERVAL)
        is_quiet = versions(cluster) == before
        print(
            f"{count} users: {at_first:.1f} s, or {at_first / one_more:.1f} times one more ({one_more:.1f} s)"
        )
        print(f"Unchanged for {8 * INTERVAL} s: {'no write' if is_quiet else 'SOMETHING WAS WRITTEN'}")
        sys.exit(not is_quiet or at_first > MOST_SECONDS)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
