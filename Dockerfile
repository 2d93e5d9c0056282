FROM rust:1.95-slim-bookworm AS build
RUN apt-get update \
 && apt-get install --yes --no-install-recommends build-essential cmake pkg-config libssl-dev zlib1g-dev ca-certificates
WORKDIR /build

# The dependencies alone, so that a change to src/ reuses this layer.
COPY .cargo .cargo
COPY Cargo.toml Cargo.lock ./
RUN mkdir src integration \
 && echo 'fn main() {}' >src/main.rs \
 && touch integration/main.rs \
 && cargo build --release --locked \
 && rm -r src

COPY src src
# COPY keeps the files' times, which may be older than the stand-in's build.
RUN touch src/main.rs && cargo build --release --locked

COPY deploy/image/rootfs.sh ./
RUN ./rootfs.sh target/release/chandler /rootfs

# No shell and no package manager: the binary, the libraries that it was linked with, and CA certificates.
FROM scratch
COPY --from=build /rootfs /
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
EXPOSE 8080 9464
ENTRYPOINT ["/usr/local/bin/chandler"]
CMD ["serve"]
