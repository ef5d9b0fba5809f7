"""MariaDB with no volume, for a slurmdbd whose operator brings no database."""

import secrets

from conformance.driver import Cluster

_START = """
mariadb-install-db --no-defaults --user=mysql --datadir=/tmp/data --skip-test-db >/dev/null
echo "GRANT ALL ON *.* TO 'slurm'@'%' IDENTIFIED BY '$PASSWORD';" >/tmp/init.sql
exec mariadbd --no-defaults --user=mysql --datadir=/tmp/data --init-file=/tmp/init.sql --bind-address=0.0.0.0
"""


def start_database(cluster: Cluster, image: str) -> None:
    """Where Slinky's chart looks for one by default."""
    password = secrets.token_hex(8)
    cluster.kubectl("create", "secret", "generic", "mariadb-password", f"--from-literal=password={password}")
    options = (f"--image={image}", "--port=3306", "--expose", f"--env=PASSWORD={password}")
    cluster.kubectl("run", "mariadb", *options, "--command", "--", "tini", "--", "sh", "-ec", _START)
    ping = "mariadb --no-defaults -Nse 'SELECT 1'"
    cluster.eventually(lambda: cluster.sh(ping, "mariadb", check=False) == "1", "the database")
