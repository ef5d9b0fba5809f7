# The daemon. From the repository's root:
#   docker build -f images/daemon/Dockerfile -t localhost/slurmcd:0.1.0 .
ARG BASE=debian:trixie-slim

# Everything that needs the network, so that a change to the code rebuilds without it.
FROM ${BASE} AS dependencies
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates git gpg openssh-client python3-venv tini \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --user-group --no-log-init --home-dir /tmp slurmcd
COPY pyproject.toml constraints.txt /src/
WORKDIR /src
# Most of the Kubernetes client is generated code that slurmcd never imports, so that part is not compiled.
RUN python3 -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb")); \
print(*p["build-system"]["requires"], *p["project"]["dependencies"], sep="\n")' > requirements.txt \
 && python3 -m venv /opt/slurmcd \
 && /opt/slurmcd/bin/pip install --no-cache-dir --no-compile -c constraints.txt -r requirements.txt \
 && python3 -m compileall -q -x 'kubernetes/(aio|client/api|client/models)/' /opt/slurmcd/lib

# Debian has no sops, so it comes from conda-forge, trusting the certificates that pip does.
# rattler's threads can crash a Python that shuts down straight after it, so this one does not.
FROM dependencies AS sops
RUN /opt/slurmcd/bin/pip install --no-cache-dir -c constraints.txt py-rattler \
 && SSL_CERT_FILE="${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}" /opt/slurmcd/bin/python -c \
      'import asyncio, os, rattler; \
found = asyncio.run(rattler.solve(["conda-forge"], ["go-sops=3.13.1"], virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(found, "/opt/sops", show_progress=False)); os._exit(0)' \
 && /opt/sops/bin/sops --version --disable-version-check

FROM dependencies
COPY --from=sops /opt/sops/bin/sops /usr/local/bin/sops
COPY README.md /src/
COPY reconciler /src/reconciler
COPY slurmcd /src/slurmcd
COPY conformance /src/conformance
COPY images /src/images
COPY clusters /src/clusters
RUN /opt/slurmcd/bin/pip install --no-cache-dir --no-index --no-deps --no-build-isolation .
ENV PATH=/opt/slurmcd/bin:$PATH
WORKDIR /tmp
USER 65532:65532
# tini collects the helpers that a killed git leaves behind.
ENTRYPOINT ["tini", "--", "slurmcd"]
CMD ["--help"]
