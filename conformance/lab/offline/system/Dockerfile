# One image stands in for all of Kubernetes' own, so that a node unpacks their common files once.
FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends catatonit conntrack iptables \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
COPY programs/ /usr/local/bin/
COPY Corefile entrypoint /
# Only the two pods that name no command of their own use this.
ENTRYPOINT ["/entrypoint"]
