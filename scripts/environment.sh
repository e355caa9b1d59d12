# Sourced by train.sh and tests/run.sh. `use_environment REQUIREMENTS [EXTRA]` sets $python to the
# active Python if it has what zhbert needs, and otherwise to .venv's, which it sets up first.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
export PYTHONPATH="$root${PYTHONPATH:+:$PYTHONPATH}"

least_python="$(cat "$root/.python-version")"

is_new_enough() {
    "$1" -c "import sys; sys.exit(sys.version_info < (${least_python/./, }))" 2>/dev/null
}

use_environment() {
    local requirements="$1" extra="${2:-}" venv="$root/.venv"
    for python in "$(command -v python || command -v python3 || true)" "$venv/bin/python"; do
        "$python" "$root/scripts/has_requirements.py" "$extra" 2>/dev/null && return
    done

    if { [ -e "$python" ] || [ -L "$python" ]; } && ! is_new_enough "$python"; then
        echo "error: $venv has no Python $least_python or later. Delete it, and run this again." >&2
        exit 2
    fi
    if ! "$python" -m pip --version >/dev/null 2>&1; then
        local base
        for base in "python$least_python" python python3 python3.15 ""; do
            is_new_enough "$base" && break
        done
        if [ -z "$base" ]; then
            echo "error: zhbert needs Python $least_python or later, and there is none on the PATH." >&2
            exit 2
        fi
        echo "Creating $venv" >&2
        "$base" -m venv "$venv" >&2
    fi
    echo "Installing the requirements into $venv" >&2
    "$python" -m pip install -r "$root/$requirements" -e "$root" >&2
}
