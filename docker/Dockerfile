ARG RUST_IMAGE=rust:1.95.0-bookworm
ARG BASE_IMAGE=debian:12.11-slim

FROM ${RUST_IMAGE} AS build
# Each job takes much memory, and a laptop's Docker has little to give.
ARG CARGO_BUILD_JOBS=2
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY docker/redis.conf docker/replicated.conf docker/seckill.acl docker/
COPY services services
RUN cargo build --release --locked --package seckill && strip -o /seckill target/release/seckill && rm -r target

FROM ${BASE_IMAGE} AS workshop
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
    postgresql redis-server python3 python3-jwt python3-psycopg python3-psycopg-pool python3-redis && rm -r /var/lib/apt/lists
COPY --from=build /seckill /usr/local/bin/seckill
ENTRYPOINT ["seckill"]
CMD ["lab"]

FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /seckill /usr/local/libexec/seckill
COPY docker/seckill.sh /usr/local/bin/seckill
COPY docker/ready.sh /usr/local/libexec/
ENV SECKILL_LISTEN=0.0.0.0:8080 SECKILL_ADMIN_LISTEN=0.0.0.0:8081
USER 65534:65534
EXPOSE 8080 8081
HEALTHCHECK --interval=2s --start-period=60s CMD ["bash", "/usr/local/libexec/ready.sh", "8081"]
ENTRYPOINT ["seckill"]
CMD ["serve"]
