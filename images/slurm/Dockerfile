# Every Slurm daemon and client, with what login, accounting and containers need, from Debian's packages.
#
#   docker build --build-arg SLURM=24.11 --tag localhost/slurmcd-slurm:24.11 images/slurm
#
# It holds no key: munge's, Slurm's and sshd's are made where it runs.
ARG SLURM=26.05

# With MariaDB 11.8.9's client library, slurmdbd dies on its first query (error 5027). 10.11's works.
FROM debian:bookworm-slim AS mariadb-library
RUN apt-get update && apt-get download libmariadb3 && dpkg-deb --extract libmariadb3_*.deb /package \
    && cp /package/usr/lib/*/libmariadb.so.3 /

# forky is Debian's testing suite, and will move on to a later Slurm.
FROM debian:forky-slim AS slurm-26.05
FROM debian:trixie-slim AS slurm-24.11

FROM slurm-${SLURM}
ARG SLURM
COPY --from=mariadb-library /libmariadb.so.3 /usr/local/lib/
# The standalone packages keep systemd out, and MariaDB's core packages keep Perl out.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        systemd-standalone-sysusers systemd-standalone-tmpfiles adduser \
        slurmctld slurmd slurm-client sackd slurmdbd slurmrestd slurm-wlm-jwt-plugin munge \
        libpam-slurm-adopt crun \
        mariadb-server-core mariadb-client-core \
        openssh-server openssh-client bash zsh sudo curl procps mount \
    && (getent passwd mysql || useradd --system --user-group --home-dir /nonexistent mysql) \
    && install --directory --owner=mysql --group=mysql /var/lib/mysql /run/mysqld \
    && install --directory --owner=munge --group=munge /run/munge \
    && install --directory /run/sshd \
    && ldconfig \
    && rm -rf /etc/munge/munge.key /etc/ssh/ssh_host_* /var/lib/apt/lists/* /var/cache/apt/* \
    && found=$(slurmctld -V) && case "$found" in *" ${SLURM}."*) ;; *) \
        echo "Slurm ${SLURM} is wanted, and this Debian suite now has $found. Change its FROM line." >&2; exit 1 ;; \
    esac
# For `slurmcd backup`. Its package would bring Perl.
RUN cd /tmp && apt-get update && apt-get download mariadb-client \
    && dpkg-deb --fsys-tarfile mariadb-client_*.deb | tar --extract --directory=/ ./usr/bin/mariadb-dump \
    && rm -rf /tmp/* /var/lib/apt/lists/* /var/cache/apt/* \
    && mariadb-dump --version
