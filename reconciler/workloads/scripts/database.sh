# Runs MariaDB, with no help from the image's entrypoint.

set -e
DATA=/var/lib/mysql/data
mkdir -p /run/mysqld
chown mysql /var/lib/mysql /run/mysqld

# By a rename, so that a first start which is cut short leaves no half-made database.
if [ ! -d $DATA ]; then
    rm -rf $DATA.new
    mariadb-install-db --no-defaults --user=mysql --datadir=$DATA.new --skip-name-resolve --skip-test-db >/dev/null
    mv $DATA.new $DATA
fi

password=$(sed "s/[\\\\']/&&/g" /etc/slurmcd/database/password)
user="'$SLURMCD_USER'@'%'"
(umask 077 && cat >/run/mysqld/init.sql) <<END
CREATE DATABASE IF NOT EXISTS \`$SLURMCD_DATABASE\`;
CREATE OR REPLACE USER $user IDENTIFIED BY '$password';
GRANT ALL ON \`$SLURMCD_DATABASE\`.* TO $user;
END
chown mysql /run/mysqld/init.sql

# The InnoDB settings are those that slurmdbd asks for.
exec mariadbd --no-defaults --user=mysql --datadir=$DATA --socket=/run/mysqld/socket --skip-name-resolve \
    --init-file=/run/mysqld/init.sql --innodb-buffer-pool-size="$SLURMCD_BUFFER_POOL" \
    --innodb-lock-wait-timeout=900 --loose-innodb-snapshot-isolation=OFF
