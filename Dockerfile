# Two images, for amd64 and arm64: crowdgauge (the default target), and triton for CPUs.
# GPUs use NVIDIA's Triton image unmodified. scripts/images.py builds and saves them all.
# The tests have no container engine and never build this file: see docs/deploy.md.
ARG PYTHON=docker.io/library/python:3.14-slim-trixie
ARG NODE=docker.io/library/node:26-trixie-slim
ARG TRITON=nvcr.io/nvidia/tritonserver:26.12-py3

FROM --platform=$BUILDPLATFORM $NODE AS node

# This stage's output is platform-independent, so it runs without emulation.
FROM --platform=$BUILDPLATFORM $PYTHON AS build
ENV PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
# The wheel's build hook bundles the console with the Node.js on the PATH, which links libatomic.
RUN apt-get update && apt-get install --yes --no-install-recommends libatomic1
COPY --from=node /usr/local /opt/node
ENV PATH=/opt/node/bin:$PATH
WORKDIR /source
COPY . .
RUN pip install "uv==$(sed -n '/^name = "uv"$/{n;s/.*"\(.*\)"/\1/p}' uv.lock)" \
    && uv build --wheel --out-dir /dist \
    && uv export --quiet --frozen --no-emit-project --output-file /dist/requirements.txt \
    && uv export --quiet --frozen --no-emit-project --no-hashes --extra train \
        --output-file /dist/constraints.txt
# torch is used only to export the shipped models in FP16, so the CPU build suffices.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --constraint /dist/constraints.txt --no-deps --index-url "$TORCH_INDEX" torch \
    && pip install --constraint /dist/constraints.txt "$(ls /dist/*.whl)[train]" \
    && crowdgauge export --precision fp16 --out /opt/fp16

# NVIDIA's image needs no GPU. Its Python backend imports from the environment that `pip` is in.
FROM $TRITON AS triton
# The two thresholds stop glibc from returning each frame's memory to the kernel.
ENV HOME=/tmp MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728
RUN --mount=from=build,source=/dist,target=/dist \
    pip install --no-cache-dir --constraint /dist/constraints.txt openvino \
    && install --directory --owner 10001 --group 10001 /models
USER 10001:10001
# NVIDIA's entry point only prints a banner and checks for a GPU driver.
ENTRYPOINT []
CMD ["tritonserver", "--model-repository=/models"]

FROM $PYTHON AS base
ENV PIP_NO_CACHE_DIR=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728
RUN useradd --uid 10001 --home-dir /tmp crowdgauge \
    && install --directory --owner 10001 --group 10001 /data /media /models

# A separate stage, so that binutils is not in the final image.
FROM base AS packages
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
RUN --mount=from=build,source=/dist,target=/dist --mount=source=deploy/trim.sh,target=/trim.sh \
    pip install --prefix=/packages --no-deps --require-hashes --requirement /dist/requirements.txt \
    && pip install --prefix=/packages --no-deps /dist/*.whl \
    && sh /trim.sh /packages/lib/python3.*/site-packages

FROM base AS crowdgauge
COPY --from=packages /packages /usr/local
COPY --from=build /opt/fp16 /opt/fp16
ENV CROWDGAUGE_HOST=0.0.0.0 XDG_DATA_HOME=/data
USER 10001:10001
EXPOSE 8080 50051
ENTRYPOINT ["crowdgauge"]
CMD ["demo"]
