# The lab's Slurm as Slinky's operator expects it. This one image serves for every container of its pods.
ARG BASE=localhost/slurmcd-slurm:26.05
FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
# The operator runs slurmctld and slurmdbd with these ids.
RUN groupmod --gid 401 slurm && usermod --uid 401 --gid 401 slurm
COPY entrypoint /usr/local/bin/entrypoint
ENTRYPOINT ["tini", "--", "entrypoint"]
