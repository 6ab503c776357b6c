# shellcheck shell=bash
# Installs packages and builds the project. Scripts source this file.

project_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# The presets set these too, but only for a build in the preset's own directory.
export CCACHE_BASEDIR=$project_root
export CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime

log_step() {
  printf '==> %s\n' "$*" >&2
}

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# install_packages PACKAGE...: installs those Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    log_step "This is not Debian, so these are taken to be installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if ! dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -qx installed; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  local remedy="as root, run: apt-get update && apt-get install ${missing[*]}"
  log_step "Installing ${missing[*]}"
  if (($(id -u) != 0)); then
    if ! command -v sudo >/dev/null || ! sudo true; then
      die "installing packages needs root or sudo; $remedy"
    fi
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
    apt-get -q -o DPkg::Lock::Timeout=120)
  # One broken source fails the update, though the others may have all we need.
  "${apt[@]}" update || log_step "apt-get update failed; trying the lists at hand"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" ||
    die "apt-get failed; $remedy"
}

# install_build_packages [PACKAGE...]: what the library and the programs need,
# but for GCC and CMake, of which Debian's are too old.
install_build_packages() {
  install_packages ninja-build ccache libcaf-dev libssl-dev \
    libboost-program-options-dev libtomlplusplus-dev nlohmann-json3-dev "$@"
}

install_test_packages() {
  install_build_packages prometheus-cpp-dev catch2 librapidcheck-dev python3
}

# get_build_directory NAME: prints the path of a build directory. CMake remembers where
# it found CAF, so each CMAKE_PREFIX_PATH has directories of its own.
get_build_directory() {
  local suffix=
  if [[ -n ${CMAKE_PREFIX_PATH:-} ]]; then
    suffix=-$(cksum <<<"$CMAKE_PREFIX_PATH" | cut -d ' ' -f 1)
  fi
  printf '%s\n' "$project_root/build/$1$suffix"
}

# configure PRESET DIRECTORY [CMAKE_OPTION...]
configure() {
  log_step "Configuring ${2#"$project_root"/}"
  cmake -S "$project_root" --preset "$1" -B "$2" --log-level=WARNING "${@:3}" \
    >/dev/null
}

# build DIRECTORY [TARGET...]: builds the targets, or else all.
build() {
  local directory=$1
  shift
  log_step "Building ${*:-everything}"
  cmake --build "$directory" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target "${@:-all}"
}

# build_programs TARGET...: builds only these, without the tests and the
# optional parts. They end up in "$(get_build_directory programs)/bin".
build_programs() {
  local directory
  directory=$(get_build_directory programs)
  configure default "$directory" -DSWACTOR_{BUILD_TESTS,ETCD,HTTP}=OFF &&
    build "$directory" "$@"
}
