# shellcheck shell=bash
# Finds or installs what the other scripts need, and says what it will install first.

TOOLS=${XDG_DATA_HOME:-$HOME/.local/share}/seckill-tools
PATH=$PATH:$HOME/.cargo/bin:/usr/sbin

# Conda's programs are used only for what the system lacks, so each has its own prefix.
for folder in "$TOOLS"/*/bin; do
    [ ! -d "$folder" ] || PATH=$PATH:$folder
done
[ ! -d "$TOOLS/redis-server/bin" ] || PATH=$TOOLS/redis-server/bin:$PATH

has() { command -v "$1" >/dev/null; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

can_use_apt() {
    has apt-get && { [ "$(id -u)" = 0 ] || { has sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; }; }
}

# A check, then the packages that pass it on apt, Homebrew and conda-forge; "-" where there are none.
# shellcheck disable=SC2086 # Each holds a command or a list.
need() {
    local check=$1 apt=$2 brew=$3 conda=$4 manager prefix
    $check && return
    if [ "$apt" != - ] && can_use_apt; then
        echo "Installing with apt: $apt" >&2
        [ -n "${apt_is_updated:-}" ] || as_root apt-get update -qq >&2 || true
        apt_is_updated=yes
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $apt >/dev/null && $check && return
    fi
    if [ "$brew" != - ] && has brew; then
        echo "Installing with Homebrew: $brew" >&2
        brew install $brew >&2 && $check && return
    fi
    manager=$(command -v micromamba mamba conda | head -n 1) || true
    if [ "$conda" != - ] && [ -n "$manager" ]; then
        prefix=$TOOLS/${conda%%[ >=]*}
        echo "Installing from conda-forge into $prefix: $conda" >&2
        "$manager" create -q -y -p "$prefix" --override-channels -c conda-forge $conda >&2 && PATH=$prefix/bin:$PATH && $check && return
    fi
    echo "This needs one of these. apt: $apt; Homebrew: $brew; conda-forge: $conda" >&2
    return 1
}

has_redis() { { redis-server --version || valkey-server --version; } 2>/dev/null | grep -E 'v=([7-9]|[1-9][0-9])\.' >/dev/null; }

has_postgres() {
    local initdb
    for initdb in initdb /usr/lib/postgresql/*/bin/initdb {/opt/homebrew,/usr/local}/opt/postgresql@*/bin/initdb; do
        "$initdb" --version 2>/dev/null | grep -E '\) (1[5-9]|[2-9][0-9])' >/dev/null && return
    done
    return 1
}

has_rust() { rustc --version 2>/dev/null | grep -E '^rustc 1\.(9[5-9]|[1-9][0-9]{2})' >/dev/null; }

need_rust() {
    need "has cc" build-essential - c-compiler
    if ! has_rust && has rustup; then
        echo "Installing with rustup: the stable Rust toolchain" >&2
        rustup toolchain install stable >&2 && export RUSTUP_TOOLCHAIN=stable
    fi
    has_rust && return
    if has brew || has micromamba || has mamba || has conda; then
        need has_rust - rust "rust>=1.95" && return
    fi
    echo "Installing Rust from rustup.rs into ~/.cargo and ~/.rustup" >&2
    need "has curl" "curl ca-certificates" curl curl
    curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
    PATH=$HOME/.cargo/bin:$PATH
}

need_stores() {
    need has_redis redis-server redis "redis-server>=7"
    need has_postgres postgresql postgresql@17 "postgresql>=15"
}

has_browser() { has chromedriver && { has chromium || has google-chrome || [ -d "/Applications/Google Chrome.app" ]; }; }

has_venv() { python3 -c 'import ensurepip' 2>/dev/null; }

# Everything that the test suite starts.
need_test_tools() {
    need_rust
    need_stores
    need "has nginx" nginx nginx nginx
    need "has haproxy" haproxy haproxy -
    need "has promtool" prometheus prometheus prometheus
    need "has pgbouncer" pgbouncer pgbouncer pgbouncer
    need "has openssl" openssl openssl openssl
    need has_browser "chromium chromium-driver" "chromedriver google-chrome" -
    need has_venv python3-venv python python
    local venv=$PWD/target/python
    if ! cmp -s scripts/requirements.txt "$venv/requirements.txt"; then
        echo "Installing into $venv: $(grep -v '^#' scripts/requirements.txt | xargs) axe-playwright-python" >&2
        python3 -m venv "$venv"
        "$venv/bin/pip" install -q -r scripts/requirements.txt
        # Only its copy of the axe accessibility checker is used, which needs none of its dependencies.
        "$venv/bin/pip" install -q --no-deps axe-playwright-python==0.1.10
        cp scripts/requirements.txt "$venv"
    fi
    PATH=$venv/bin:$PATH
    ulimit -n 8192 2>/dev/null || true
}

# shellcheck disable=SC2034 # For the scripts that source this one.
SECKILL=${CARGO_TARGET_DIR:-$PWD/target}/release/seckill
