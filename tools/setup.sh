# shellcheck shell=bash
# What the scripts here share: installing missing packages, and building. Source it.

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() {
    printf '\n== %s\n' "$*"
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# usage WORD: shows the script's opening comment and exits, with 2 unless WORD asked for that.
usage() {
    sed -n '/^# shellcheck/q; 2,$s/^# \?//p' "$0"
    [[ $1 == --help || $1 == -h ]] && exit 0
    exit 2
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
    if ((EUID == 0)); then "${command[@]}"; else sudo "${command[@]}"; fi </dev/null
}

# need PACKAGE...: installs those that are missing. Without apt, that is left to the user.
need() {
    command -v apt-get >/dev/null || return 0
    local package missing=() offered=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || command -v sudo >/dev/null ||
        die "there is no sudo; as root, run: apt-get install ${missing[*]}"

    say "Installing ${missing[*]}"
    apt_get update || true # one unreachable repository need not matter
    for package in "${missing[@]}"; do
        if [[ $(LC_ALL=C apt-cache policy "$package") =~ Candidate:\ [0-9] ]]; then
            offered+=("$package")
        else
            echo "apt does not offer $package here; going on without it" >&2
        fi
    done
    apt_get install -y --no-install-recommends "${offered[@]}" >/dev/null
}

# The Debian package lists the libraries.
mapfile -t build_packages < <(sed -n '/^Build-Depends:/,/^[A-Z]/s/^ \([a-z0-9.+-]*\).*/\1/p' \
    "$root/tools/packaging/debian/control")
build_packages+=(gcc libc6-dev fuse3)

# An independent DynamoDB, for the tests and the benchmark.
need_dynalite() {
    command -v npm >/dev/null || need npm # Node.js from elsewhere brings its own
    [[ $root/tests/remote/node_modules -nt $root/tests/remote/package.json ]] ||
        npm ci --prefix "$root/tests/remote" --ignore-scripts --no-audit --no-fund --loglevel=error
}

# A recent AWS CLI, whose choice of endpoint and keys the tests compare with ours. Debian's is too
# old for that. Without micromamba, that one comparison is skipped.
need_aws_cli() {
    local version=2.36.47 prefix=$root/build/aws-cli
    command -v micromamba >/dev/null || return 0
    compgen -G "$prefix/conda-meta/awscli-$version-*" >/dev/null ||
        micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "awscli=$version"
}

require_fuse() {
    [[ -c /dev/fuse ]] && { true <>/dev/fuse; } 2>/dev/null && return
    die "/dev/fuse cannot be used. Run 'sudo modprobe fuse', or start the container with" \
        "'--device /dev/fuse --cap-add SYS_ADMIN'."
}

# configure FOLDER [OPTION...]: sets up a build folder of the checkout, or brings it up to date.
configure() {
    local folder=$root/$1 again=() output
    shift
    [[ ! -f $folder/build.ninja ]] || again=(--reconfigure)
    output=$(meson setup "${again[@]}" "$@" "$folder" "$root" 2>&1) || die "$output"
}

# compile FOLDER [TARGET...]
compile() {
    local quiet=()
    [[ -t 1 ]] || ! ninja --quiet --version &>/dev/null || quiet=(--quiet)
    ninja "${quiet[@]}" -j "$(nproc)" -C "$root/$1" "${@:2}"
}

# ---- For tools/test and tools/soak ----

# shellcheck disable=SC2034
pytest_packages=(
    jq python3-boto3 python3-hypothesis python3-pytest python3-pytest-timeout python3-pytest-xdist
)
# The verdicts of clang's linters change with their version. Debian 12 and 13 both have this one.
# shellcheck disable=SC2034
test_packages=(
    clang-19 clang-format-19 clang-tidy-19 libclang-rt-19-dev flake8 mypy python3-numpy shellcheck
    attr awscli bash-completion ca-certificates curl emacs-nox fish git lmdb-utils man-db
    moreutils nano openssl perl rclone rsync systemd tree unison vim zsh
    busybox entr inotify-tools libglib2.0-bin miller rust-coreutils sqlite3
)
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1

# configure_tests build|build-asan
configure_tests() {
    local options=(-Dwerror=true)
    # The tests start the program thousands of times, and each start would relocate UBSan's tables.
    [[ $1 == build ]] ||
        options+=("-Db_sanitize=address,undefined" -Doptimization=1 -Dc_link_args=-no-pie)
    configure "$1" "${options[@]}"
}

# unit_tests FOLDER [MESON_TEST_ARGUMENT...]
unit_tests() {
    compile "$1" unit-tests && meson test -C "$root/$1" --no-rebuild --print-errorlogs "${@:2}"
}

# run_pytest FOLDER [PYTEST_ARGUMENT...]
run_pytest() {
    DDBFS=$root/$1/ddbfs /usr/bin/python3 -m pytest -q "${@:2}"
}
