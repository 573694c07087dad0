# The daemon, with the programs that it runs. See docs/install.md.

ARG RUST_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG MICROMAMBA_IMAGE=docker.io/mambaorg/micromamba:2.3.2
ARG DEBIAN_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends libssl-dev pkg-config \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY Cargo.toml Cargo.lock build.rs ./
COPY examples examples
COPY src src
RUN cargo build --release --locked

# The versions are those of scripts/tools.sh, which the tests run. Each program is one file that needs no library.
FROM ${MICROMAMBA_IMAGE} AS programs
RUN micromamba create --yes --quiet --prefix /tmp/programs --override-channels --channel conda-forge \
    cosign=3.0.4 go-sops=3.13.1 kubernetes-helm=4.2.0 kustomize=5.8.1 opentofu=1.11.5

FROM ${DEBIAN_IMAGE}
# git and ssh fetch remote bases and modules, and gpgv verifies commits.
# ssh refuses to run for a user who is not in /etc/passwd.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git gpgv libssl3 openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 moorline \
    && useradd --no-log-init --uid 65532 --gid 65532 --create-home --home-dir /var/lib/moorline moorline
# A confined program may run only what is under /usr and the like.
COPY --from=programs --chown=0:0 /tmp/programs/bin/cosign /tmp/programs/bin/helm \
    /tmp/programs/bin/kustomize /tmp/programs/bin/sops /tmp/programs/bin/tofu /usr/local/bin/
COPY --from=build /src/target/release/moorline /usr/local/bin/

# It writes only here and to /tmp.
ENV MOORLINE_DATA_DIR=/var/lib/moorline
USER 65532:65532
EXPOSE 9797
# tini reaps what a module leaves behind, and signals the daemon alone, which then stops tofu in good order.
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/moorline"]
CMD ["run", "--listen=0.0.0.0:9797"]
