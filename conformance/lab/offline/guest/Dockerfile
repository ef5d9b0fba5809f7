# The node image with a kernel of its own, to boot under QEMU.
FROM localhost/slurmcd-node:lab
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        linux-image-cloud-amd64 udev zstd \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* /kind/system.tar \
    && sed -i /restrict_oom_score_adj/d /etc/containerd/config.toml
COPY join.service /etc/systemd/system/
RUN systemctl enable join
