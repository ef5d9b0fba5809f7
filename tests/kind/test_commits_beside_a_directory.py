"""What commits do to a directory's users. The conformance checks have what the directory does."""

import socket

import pytest

from conformance.lab.openldap import PASSWORD, OpenLdap, made_up_key, user
from conformance.subjects.whole import small_accounting
from tests.support.clusters import new_cluster


@pytest.mark.long
def test_a_dry_run_another_account_a_clash_a_hung_server_and_turning_it_off(lab, tmp_path, tmp_path_factory):
    def associations():
        return sorted(cluster.sh("sacctmgr -nP show associations user=ada,bob format=user,account").split())

    def warning(id):
        found = cluster.eventually(lambda: [each for each in cluster.status().findings if each.id == id], id)
        return found[0].message

    def provisioning(**values):
        cluster.deploy(values={"nsscache": {"slurmUserProvisioning": values}})

    entries = [user("ada", 5001, made_up_key()), user("bob", 5002, made_up_key())]
    with (
        OpenLdap(tmp_path / "ldap", entries) as ldap,
        new_cluster(lab, tmp_path_factory, "directory") as cluster,
    ):
        cluster.kube.ensure_namespace(cluster.namespace)
        secret = f"--from-literal=nsscache-ldap-password={PASSWORD}"
        cluster.kubectl("create", "secret", "generic", "directory", secret)
        cluster.edit("values.yaml", small_accounting(lab.image()))
        cluster.edit("values.yaml", {"compute": {"nodes": {"cpu": {"replicas": 1}}}})
        cluster.edit("values.yaml", {"nsscache": {**ldap.values(), "fetchInterval": 2}})

        provisioning(dryRun=True)
        assert "add 2 users (ada, bob)" in warning("directory-dry-run")
        assert associations() == []

        provisioning(dryRun=False)
        cluster.eventually(lambda: associations() == ["ada|cw-sup", "bob|cw-sup"], "the associations")
        provisioning(defaultSlurmAccount="hpc")
        cluster.eventually(lambda: associations() == ["ada|hpc", "bob|hpc"], "the other account")

        cluster.edit(
            "cluster.yaml", {"accounts": {"git": {}}, "users": {"bob": {"uid": 5002, "accounts": ["git"]}}}
        )
        cluster.deploy()
        assert "user bob (clashes with Git)" in warning("directory-entries-skipped")
        cluster.eventually(lambda: associations() == ["ada|hpc", "bob|git"], "Git to have bob")
        assert not cluster.sh("sh /etc/slurmcd/scripts/keys_of.sh bob")

        with socket.create_server(("127.0.0.1", 0)) as hung:
            hung.settimeout(300)
            cluster.deploy(
                values={"nsscache": ldap.values(ldap_uri=f"ldap://127.0.0.1:{hung.getsockname()[1]}")}
            )
            with hung.accept()[0]:
                cluster.deploy({"extra.conf": "KillWait=43\n"})
                assert "does not answer" in warning("directory-unread")
        assert cluster.sh("sh /etc/slurmcd/scripts/keys_of.sh ada")

        cluster.deploy(values={"nsscache": {"enabled": False}})
        cluster.eventually(lambda: associations() == ["bob|git"], "ada's association to go")
        cluster.eventually(lambda: not cluster.status().health.directory, "the directory to be forgotten")
        assert not cluster.sh("getent passwd ada", check=False)
        assert "slurmcd-directory" not in cluster.kubectl("get", "configmaps")
