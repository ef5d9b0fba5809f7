# A stand-in for kindest/node.
FROM debian:bookworm-slim
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        systemd systemd-sysv dbus containerd runc containernetworking-plugins \
        conntrack ethtool iproute2 iptables kmod mount procps \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
COPY programs/ /usr/bin/
COPY system.tar /kind/
COPY rootfs/ /
ARG KUBERNETES
# A node shares the machine's kernel, so no unit that would change a kernel-wide setting may run.
RUN echo "v${KUBERNETES}" >/kind/version && mkdir -p /etc/kubernetes/manifests \
    && systemctl enable containerd kubelet \
    && systemctl mask systemd-sysctl systemd-binfmt systemd-modules-load systemd-logind systemd-remount-fs \
        systemd-random-seed systemd-pstore getty@tty1 serial-getty@ttyS0 console-getty getty-static \
        proc-sys-fs-binfmt_misc.automount sys-kernel-debug.mount sys-kernel-tracing.mount \
        sys-kernel-config.mount apt-daily.timer apt-daily-upgrade.timer fstrim.timer e2scrub_all.timer
ENV container=docker
ENTRYPOINT ["/usr/local/bin/start-node"]
