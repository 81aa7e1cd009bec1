#!/bin/sh
# Puts llama.cpp and a small model under .venv/real-model/. Needs micromamba, and downloads about 500 MB.
set -eu
cd "$(dirname "$0")/../.."
place=$PWD/.venv/real-model

if [ ! -x "$place/llama.cpp/bin/llama-server" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "llama.cpp is installed from conda-forge with micromamba. Put micromamba on your PATH." >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$place/llama.cpp" --channel conda-forge 'llama.cpp=9222=cpu*'
fi

if [ ! -f "$place/model.gguf" ]; then
    .venv/bin/python -m venv "$place/python"
    "$place/python/bin/pip" install --quiet --disable-pip-version-check -r benchmarks/real_model/requirements.txt
    HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 \
        "$place/python/bin/python" benchmarks/real_model/fetch_model.py "$place/model.gguf"
fi
