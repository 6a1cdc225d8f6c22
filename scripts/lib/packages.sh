# shellcheck shell=bash
# Every Debian package that the project needs, by purpose, and how the missing ones are installed.

build_packages() {
  local boost=
  # Debian 12's default Boost, 1.74, has neither JSON nor URL.
  [[ $(release) != debian-12 ]] || boost=1.81
  echo clang-19 lld-19 cmake ninja-build ccache pkgconf protobuf-compiler \
    "libboost$boost-dev" "libboost-json$boost-dev" "libboost-url$boost-dev" \
    libarchive-dev libc-ares-dev libcli11-dev libcurl4-openssl-dev libidn2-dev libnftables-dev libnghttp2-dev \
    libpq-dev libprotobuf-dev libzstd-dev \
    libseccomp-dev libspdlog-dev libsqlite3-dev libssl-dev libtomlplusplus-dev libwslay-dev libxxhash-dev \
    prometheus-cpp-dev zlib1g-dev
}

qemu_package() {
  if [[ $(uname -m) == x86_64 ]]; then echo qemu-system-x86; else echo qemu-system-arm; fi
}

run_packages() {
  qemu_package
  # For the base template, and the service user.
  echo mmdebstrap debian-archive-keyring libarchive-tools kmod e2fsprogs passwd mount xz-utils
  # For scripts/install-firecracker.
  echo ca-certificates curl
}

image_packages() { echo jq openssl zstd; }

deb_packages() { echo dpkg-dev file zstd; }

bench_packages() { echo xfsprogs runc runsc openssl iproute2; }

# What it takes to build the tests, or to lint them.
test_code_packages() { echo libgtest-dev libgmock-dev librapidcheck-dev libclang-rt-19-dev python3 python3-venv; }

test_packages() {
  test_code_packages
  echo llvm-19 git git-lfs openssl curl iproute2 procps jq
  # For images, and a registry to push them to.
  echo busybox-static docker-registry skopeo
  # For a browser, and its store of authorities.
  echo chromium libnss3-tools
  # For a cluster, and for Kubernetes.
  echo postgresql containerd containernetworking-plugins
  # For the man page, and the program's headers.
  echo man-db binutils
  # For filesystems with reflinks, on loop devices.
  echo btrfs-progs xfsprogs
}

lint_packages() { echo clang-format-19 clang-tidy-19 libclang-19-dev llvm-19-dev shellcheck; }

emulated_host_packages() {
  echo busybox-static
  # Debian 12 has it in QEMU's own package.
  [[ $(release) == debian-12 ]] || echo virtiofsd
}

# install_packages PURPOSE...
install_packages() {
  local purpose name wanted installed missing=()
  mapfile -t wanted < <(for purpose; do "${purpose}_packages"; done | tr ' ' '\n' | sort -u)
  # It fails for a package that it has never heard of, which is then simply missing.
  installed=$(dpkg-query -W -f ' ${db:Status-Status}:${Package} ' "${wanted[@]}" 2>/dev/null || true)
  for name in "${wanted[@]}"; do
    [[ $installed == *" installed:$name "* ]] || missing+=("$name")
  done
  ((${#missing[@]} > 0)) || return 0

  require_root "install ${missing[*]}"
  require_space /usr 2 "installing packages"
  say "installing ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
  # One broken source need not be one that these packages come from.
  "${apt[@]}" update </dev/null >&2 || say "warning: apt could not refresh every package list"
  "${apt[@]}" install --no-install-recommends "${missing[@]}" </dev/null >&2 ||
    die "apt could not install the packages; its messages above say why"
}
