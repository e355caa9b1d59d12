# Sourced by train.sh and tests/run.sh. `use_environment REQUIREMENTS [EXTRA]` sets $python to the
# active Python if it has what zhbert needs, and otherwise to .venv's, which it sets up first.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
export PYTHONPATH="$root${PYTHONPATH:+:$PYTHONPATH}"

use_environment() {
    local requirements="$1" extra="${2:-}" venv="$root/.venv"
    for python in "$(command -v python || command -v python3 || true)" "$venv/bin/python"; do
        "$python" "$root/scripts/has_requirements.py" "$extra" 2>/dev/null && return
    done

    if ! "$python" -m pip --version >/dev/null 2>&1; then
        local base
        for base in python python3 python3.13 python3.12 python3.11 ""; do
            "$base" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        if [ -z "$base" ]; then
            echo "error: zhbert needs Python 3.11 or later, and there is none on the PATH." >&2
            exit 2
        fi
        echo "Creating $venv" >&2
        "$base" -m venv "$venv" >&2
    fi
    echo "Installing the requirements into $venv" >&2
    "$python" -m pip install -r "$root/$requirements" -e "$root" >&2
}
