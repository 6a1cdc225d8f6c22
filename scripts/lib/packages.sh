# shellcheck shell=bash
# Every Debian package that the project needs, by purpose, and how the missing ones are installed.

build_packages() {
  local boost=
  # Debian 12's default Boost, 1.74, has neither JSON nor URL.
  [[ $(release) != debian-12 ]] || boost=1.81
  echo clang-19 lld-19 cmake ninja-build ccache pkgconf protobuf-compiler \
    "libboost$boost-dev" "libboost-json$boost-dev" "libboost-url$boost-dev" \
    libarchive-dev libc-ares-dev libcap-dev libcli11-dev libcurl4-openssl-dev libidn2-dev libnftables-dev libnghttp2-dev \
    libhowardhinnant-date-dev libmd-dev libpq-dev libprotobuf-dev libsystemd-dev libutfcpp-dev libzstd-dev \
    libseccomp-dev libspdlog-dev libsqlite3-dev libssl-dev libtomlplusplus-dev libwslay-dev libxxhash-dev \
    libssh-dev prometheus-cpp-dev zlib1g-dev
}

qemu_package() {
  if [[ $(uname -m) == x86_64 ]]; then echo qemu-system-x86; else echo qemu-system-arm; fi
}

run_packages() {
  qemu_package
  # For the base template, and the service user.
  echo mmdebstrap debian-archive-keyring libarchive-tools kmod e2fsprogs passwd mount xz-utils
  # For the certificate store of the browsers in guests.
  echo libnss3-tools
  # For scripts/install-firecracker.
  echo ca-certificates curl
}

image_packages() { echo jq openssl zstd; }

deb_packages() { echo dpkg-dev file zstd; }

# Docker's containerd.io package has both containerd and runc, and conflicts with Debian's packages of them.
unless_on_path() { have "$1" || echo "$1"; }

bench_packages() {
  echo xfsprogs runsc openssl iproute2
  unless_on_path runc
}

# For building or linting the C++ tests.
test_code_packages() { echo libgtest-dev libgmock-dev librapidcheck-dev; }

python_packages() { echo python3 python3-venv; }

# The sanitizers' runtimes, and the symbolizer for their reports.
sanitizer_packages() { echo libclang-rt-19-dev llvm-19; }

test_packages() {
  test_code_packages
  python_packages
  echo git git-lfs openssl curl iproute2 procps jq
  # For images, and a registry to push them to.
  echo busybox-static docker-registry skopeo
  # For SSH to sandboxes.
  echo openssh-client rsync
  # For the dashboard.
  echo chromium
  # For a cluster.
  echo postgresql
  # For the man page, and the programs' ELF headers.
  echo man-db binutils
  # For filesystems with reflinks, on loop devices.
  echo xfsprogs
}

heavy_test_packages() {
  bench_packages
  # For a guest to mount.
  echo btrfs-progs zstd
  # A terminal for the coding agents.
  echo tmux
  # The dashboard's second browser.
  echo firefox-esr
  # For signing an apt archive.
  echo gpg gpg-agent
  # For Kubernetes.
  echo containernetworking-plugins
  unless_on_path containerd
}

lint_packages() { echo clang-format-19 clang-tidy-19 libclang-19-dev libclang-rt-19-dev llvm-19-dev shellcheck; }

emulated_host_packages() {
  echo busybox-static
  # Debian 12 has it in QEMU's own package.
  [[ $(release) == debian-12 ]] || echo virtiofsd
}

# install_packages PURPOSE...
install_packages() {
  local purpose name wanted installed missing=()
  mapfile -t wanted < <(for purpose; do "${purpose}_packages"; done | tr ' ' '\n' | sort -u)
  # dpkg-query fails for an unknown package, which then counts as missing.
  installed=$(dpkg-query -W -f ' ${db:Status-Status}:${Package} ' "${wanted[@]}" 2>/dev/null || true)
  for name in "${wanted[@]}"; do
    [[ $installed == *" installed:$name "* ]] || missing+=("$name")
  done
  ((${#missing[@]} > 0)) || return 0

  require_root "install ${missing[*]}"
  require_space /usr 2 "installing packages"
  say "installing ${missing[*]}"
  # A broken source may be unrelated to these packages.
  apt_get update || say "warning: apt could not refresh every package list"
  apt_get install --no-install-recommends "${missing[@]}" ||
    die "apt could not install the packages; its messages above say why"
}
