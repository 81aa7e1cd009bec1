#!/bin/sh
# Installs the pinned third-party agents under .venv/clients/, apart from the project's own packages.
# Their commands land in .venv/clients/bin. Needs npm, and the project's .venv (`make lint` makes it).
set -eu
cd "$(dirname "$0")/../.."

# openai 7 needs Node 22.
FROM_NPM="@openai/codex@0.177.3 openai@6.49.0"
requirements=benchmarks/clients/requirements.txt
clients=$PWD/.venv/clients

if ! cmp -s "$requirements" "$clients/.python-installed"; then
    .venv/bin/python -m venv --without-pip "$clients"
    # uv saves minutes, but reads none of pip's settings.
    if ! .venv/bin/uv pip install --quiet --system-certs --compile-bytecode --python "$clients/bin/python" -r "$requirements"; then
        .venv/bin/python -m venv "$clients"
        "$clients/bin/pip" install --quiet --disable-pip-version-check -r "$requirements"
    fi
    cp "$requirements" "$clients/.python-installed"
fi

for package in $FROM_NPM; do
    marker=$clients/.$(basename "${package%@*}")-installed
    if [ "$(cat "$marker" 2>/dev/null)" != "$package" ]; then
        npm install --global --prefix "$clients" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error "$package"
        echo "$package" >"$marker"
    fi
done
