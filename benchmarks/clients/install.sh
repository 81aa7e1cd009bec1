#!/bin/sh
# Installs the pinned third-party agents, and axe-core, under .venv/clients/, apart from the project's own packages.
# Their commands land in .venv/clients/bin. Needs npm, and the project's .venv (`make lint` makes it).
set -eu
cd "$(dirname "$0")/../.."

# The next major versions of the last three need Node 22.
FROM_NPM="axe-core@4.14.1 @openai/codex@0.177.3 openai@6.49.0 ai@6.0.347 @ai-sdk/openai@3.0.141"
clients=$PWD/.venv/clients

install_python() {
    requirements=benchmarks/clients/$1 folder=$2
    cmp -s "$requirements" "$folder/.python-installed" && return
    .venv/bin/python -m venv --without-pip "$folder"
    # uv saves minutes, but reads none of pip's settings.
    if ! .venv/bin/uv pip install --quiet --system-certs --compile-bytecode --python "$folder/bin/python" -r "$requirements"; then
        .venv/bin/python -m venv "$folder"
        "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$requirements"
    fi
    cp "$requirements" "$folder/.python-installed"
}

install_node() {
    [ "$(cat "$clients/.npm-installed" 2>/dev/null)" = "$FROM_NPM" ] && return
    npm install --global --prefix "$clients" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error $FROM_NPM
    echo "$FROM_NPM" >"$clients/.npm-installed"
}

install_node &
from_npm=$!
install_python requirements.txt "$clients"
install_python suites.txt "$clients/suites" # inspect-ai needs an older botocore than the clients have
"$clients/suites/bin/pytest" --help >/dev/null # caches its rewritten plugins, which trials do not
wait "$from_npm"
