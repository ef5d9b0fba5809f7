"""What images/slurm promises, for each release."""

import pytest
from testcontainers.core.container import DockerContainer

from conformance.lab.images import RELEASES

ACCOUNTING = """
mariadb-install-db --user=mysql --datadir=/var/lib/mysql --skip-name-resolve >/dev/null 2>&1
mariadbd --user=mysql --datadir=/var/lib/mysql --skip-grant-tables >/dev/null 2>&1 &
mungekey && chown munge /etc/munge/munge.key && runuser -u munge munged
cd /etc/slurm
printf '%s\\n' DbdHost=localhost StorageType=accounting_storage/mysql StorageUser=root >slurmdbd.conf
printf '%s\\n' ClusterName=c SlurmctldHost=c AccountingStorageType=accounting_storage/slurmdbd >slurm.conf
chmod 600 slurmdbd.conf
timeout 120 sh -c 'until mariadb -e ""; do sleep 0.3; done' 2>/dev/null
slurmdbd
timeout 120 sh -c 'until sacctmgr -i add account physics; do sleep 0.3; done' >/dev/null 2>&1
sacctmgr -nP show account physics format=account
"""


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def sh(lab, release):
    with DockerContainer(lab.image(release), command="sleep infinity", init=True) as container:

        def output_of(script):
            code, output = container.exec(["sh", "-ec", script])
            assert code == 0, output.decode()
            return output.decode().strip()

        yield output_of


def test_it_has_its_release_every_program_and_no_key(sh, release):
    assert sh("slurmctld -V").split()[1].startswith(f"{release}.")
    programs = "slurmd sbatch sackd slurmdbd slurmrestd munged sshd ssh bash zsh sudo curl ps mount mariadbd"
    assert sh(f"for name in {programs}; do command -v $name >/dev/null || echo $name; done") == ""
    assert sh("find /usr/lib -name auth_jwt.so")
    assert sh("find /etc -name '*.key' -o -name 'ssh_host_*'") == ""


def test_slurmdbd_stores_an_account_in_mariadb(sh):
    assert sh(ACCOUNTING) == "physics"
