# From the top of the repository: docker build --file deploy/Dockerfile --tag REPOSITORY:0.1.0 .
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

FROM debian:trixie-slim
# git delivers to repositories, and pg_dump and pg_restore make and restore backups.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git postgresql-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --no-create-home --home-dir /tmp automat
COPY --from=build /installed/bin/automat /usr/local/bin/automat
USER 65532:65532
ENTRYPOINT ["automat"]
CMD ["serve"]
