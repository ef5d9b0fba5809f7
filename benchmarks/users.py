"""From `git push` to Live for 10,000 users with accounts, and for one more beside ten and beside those.

Run it as `slurmcd lab run -- python -m benchmarks.users`.
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

from conformance.driver import Cluster
from conformance.lab.images import LAB_IMAGE
from conformance.subjects.whole import small_accounting

USERS, ACCOUNTS, PUSHES = 10_000, 200, 5


def to_live(cluster: Cluster, count: int) -> float:
    users = {
        f"u{number}": {"uid": 10_000 + number, "accounts": [f"a{number % ACCOUNTS}"]}
        for number in range(count)
    }
    accounts = {f"a{number}": {} for number in range(min(count, ACCOUNTS))}
    cluster.write({"cluster.yaml": json.dumps({"accounts": accounts, "users": users}, indent=1)})
    start = time.monotonic()
    cluster.deploy()
    return time.monotonic() - start


def one_more(cluster: Cluster, count: int) -> float:
    return statistics.median(to_live(cluster, count + number) for number in range(1, PUSHES + 1))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), "benchmark") as cluster:
        cluster.deploy(values=small_accounting(LAB_IMAGE))
        to_live(cluster, 10)
        beside_few = one_more(cluster, 10)
        all_at_once = to_live(cluster, USERS)
        beside_many = one_more(cluster, USERS)
        rows = cluster.sh("sacctmgr -nP show associations format=user | grep -c '^u'")
        assert int(rows) == USERS + PUSHES, rows
        print(
            f"In {ACCOUNTS} accounts: {all_at_once:.1f} s, or {all_at_once / beside_few:.1f} times one user"
        )
        print(f"One more: {beside_many:.2f} s, or {beside_many / beside_few:.1f} times {beside_few:.2f} s")


if __name__ == "__main__":
    main()
