# From the top of a clone: docker build -f packaging/Dockerfile -t rafter .
# For the CUDA collector, BUILDER is an image of Ubuntu 24.04 with the CUDA toolkit. BASE is then the same release.
ARG BUILDER=debian:12
ARG BASE=debian:12-slim

FROM ${BUILDER} AS builder
WORKDIR /rafter
COPY . .
RUN scripts/install-deps file \
 && cmake --preset default -DRAFTER_TESTS=OFF \
 && cmake --build --preset default --parallel "$(nproc)" \
 && cpack --config build/CPackConfig.cmake -G DEB -B /packages

FROM ${BASE}
RUN --mount=from=builder,source=/packages,target=/packages \
    apt-get update \
 && apt-get install -y --no-install-recommends /packages/rafter_*.deb ocl-icd-libopencl1 libpq5 \
 && rm -rf /var/lib/apt/lists/*
ENTRYPOINT ["rafter"]
