# From the top of the repository: docker build --file deploy/Dockerfile --tag REPOSITORY:0.1.0 .
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

# A server needs the pg_dump and pg_restore of its own major version.
FROM debian:trixie-slim AS clients
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-pip \
    && pip install --break-system-packages "py-rattler>=0.20,<1"
COPY src/dev/install.py /source/src/dev/
COPY deploy/postgres-clients.sh /source/deploy/
RUN /source/deploy/postgres-clients.sh /usr/lib/postgresql 14 15 16 17 18

FROM debian:trixie-slim AS runtime
# git delivers to repositories.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --no-create-home --home-dir /tmp automat
COPY --from=clients /usr/lib/postgresql /usr/lib/postgresql

FROM runtime
COPY --from=build /installed/bin/automat /usr/local/bin/automat
USER 65532:65532
ENTRYPOINT ["automat"]
CMD ["serve"]
