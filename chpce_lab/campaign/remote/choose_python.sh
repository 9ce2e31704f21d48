# Part of a worker's script. It replaces a $python that lacks the driver's versions by the one
# that `chpce doctor --prepare` has installed, and with $chpce_prepare set, installs that first.
# Given: chpce_cache, chpce_python (3.12), chpce_exact (3.12.4) and chpce_dask.

chpce_matches() {
    "$@" -c 'import sys, distributed
sys.exit(["%d.%d" % sys.version_info[:2], distributed.__version__] != sys.argv[1:])' \
        "$chpce_python" "$chpce_dask" >/dev/null 2>&1
}

chpce_by_conda() {
    for version in "$chpce_exact" "$chpce_python"; do
        "$1" create --yes --quiet --prefix "$draft/env" --override-channels --channel conda-forge \
            "python=$version" "distributed=$chpce_dask" && return
    done
}

chpce_by_venv() {
    "$1" -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != sys.argv[1])' "$chpce_python" &&
        "$1" -m venv "$draft/env" && "$draft/env/bin/python" -m pip install "distributed==$chpce_dask"
}

chpce_by_uv() {
    UV_PYTHON_INSTALL_DIR=$draft/python "$1" venv --python "$chpce_python" "$draft/env" &&
        "$1" pip install --compile-bytecode --python "$draft/env/bin/python" "distributed==$chpce_dask"
}

chpce_by_pip() {
    "$1" -m pip install --target "$draft/uv" uv && chpce_by_uv "$draft/uv/bin/uv"
}

chpce_install() (
    # Nodes may share the cache. The lock saves work, and the link makes the result appear whole.
    mkdir -p "$chpce_cache" && exec 9>"$chpce_prepared.lock" || {
        echo "chpce: cannot write to $chpce_cache. Set \`cache:\` to a folder of your own." >&2
        exit 1
    }
    flock 9 2>/dev/null
    chpce_matches "$chpce_prepared/bin/python" -Es && exit
    draft=$(mktemp -d "$chpce_prepared.XXXXXX") log=$chpce_prepared.log
    trap 'rm -rf "$draft"' EXIT
    unset PYTHONPATH PIP_USER
    : >"$log"
    for way in conda:micromamba conda:mamba conda:conda "venv:$python" "venv:python$chpce_python" \
        uv:uv "pip:$python"; do
        command -v "${way#*:}" >/dev/null || continue
        echo "Installing Python $chpce_python and Dask $chpce_dask with ${way#*:}." >&2
        rm -rf "$draft/env"
        "chpce_by_${way%%:*}" "${way#*:}" >>"$log" 2>&1 9>&-
        if chpce_matches "$draft/env/bin/python" -Es; then
            trap - EXIT
            ln -sfn "${draft##*/}/env" "$chpce_prepared"
            exit
        fi
    done
    echo "chpce: Python $chpce_python and Dask $chpce_dask cannot be installed." \
        "The node needs micromamba, conda, uv or a Python with pip, and a way to its packages:" \
        "load a module or set a proxy or mirror under \`setup:\`." \
        "The end of $log there: $(grep . "$log" | tail -n 2 | tr '\n' ' ' | cut -c 1-300)" >&2
    exit 1
)

chpce_system=$(. /etc/os-release 2>/dev/null && echo "-$ID${VERSION_ID%%.*}") || :
chpce_prepared=$chpce_cache/python-$chpce_python-dask-$chpce_dask-$(uname -m)$chpce_system
chpce_flags=
if [ -n "$chpce_prepare" -o -x "$chpce_prepared/bin/python" ] && ! chpce_matches "$python"; then
    [ -z "$chpce_prepare" ] || chpce_install || exit
    # PYTHONPATH and the user's packages may hold the Dask that did not match.
    python=$chpce_prepared/bin/python chpce_flags=-Es
fi
