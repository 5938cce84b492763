#!/bin/sh
# Removes unused files from a site-packages directory: sh trim.sh DIRECTORY
set -eu
cd "$1"

# Of OpenVINO, only the CPU plugin and the ONNX reader are used. cache.json tunes its GPU plugin.
rm -rf openvino/include openvino/libs/cache.json openvino/libs/*_intel_[gn]pu_*
for format in gguf jax paddle pytorch tensorflow; do
    rm -f openvino/libs/libopenvino_"$format"_*
done

find . -type d -name tests -prune -exec rm -rf {} +

# Some wheels include debug symbols. A library with RPATH or RUNPATH was patched for its wheel, and
# strip can corrupt it.
if command -v strip > /dev/null; then
    find . -name '*.so' | while read -r library; do
        case $(readelf --wide --sections --dynamic "$library") in
            *RPATH* | *RUNPATH*) ;;
            *.debug_info*) strip --strip-debug "$library" ;;
        esac
    done
fi
