# shellcheck shell=bash disable=SC2154 # common.sh sets $build.
# What the tests need from the network, besides Debian's packages. Only the heavy tests need more than install_clients.

# The SDKs are unpinned, and upgraded at each run: the tests are of what users get today.
install_clients() {
  say "fetching the current E2B SDKs"
  # Compiled now, since the emulated host could not keep the result.
  install_python_packages "$build/venv" --compile --upgrade -r tests/requirements.txt
  put_node_on_path
  run_npm tests/js update
}

# The clients of tests/third_party that need other versions of e2b than the one in build/venv.
install_other_clients() {
  local requirements
  say "fetching an old E2B SDK and the examples' frameworks"
  install_python_packages "$build/old-sdk-venv" -r tests/third_party/old-requirements.txt
  for requirements in examples/*/requirements.txt; do
    install_example "$(dirname "$requirements")"
  done
}

# unpack_program PATH PACKAGE: extracts one program into the build folder, from the package named after the program
# or else from PACKAGE. Installing the package would start a server.
unpack_program() {
  local package=${1##*/}
  [[ ! -x $build/$package ]] || return 0
  apt_get update || true
  [[ -n $(apt-cache search --names-only "^$package\$") ]] || package=$2
  (cd "$build" && apt_get download "$package") || die "apt could not fetch $package"
  dpkg-deb --fsys-tarfile "$build/$package"_*.deb | tar -x -C "$build" --strip-components=3 ".$1"
  rm "$build/$package"_*.deb
}

# The validators that tests/api/v1 runs, and the benchmark's baseline for the gateway.
install_validators() {
  install_python_packages "$build/schemathesis-venv" 'schemathesis>=4,<5'
  unpack_program /usr/bin/promtool prometheus
  unpack_program /usr/sbin/nginx nginx-core
}

# download_guest_wheels FOLDER PIP_ARGUMENT...: for a guest, which has Python 3.13 on Debian 13.
download_guest_wheels() {
  local tags=(--platform=manylinux{2014,_2_{17..41}}_"$(uname -m)")
  "$build/venv/bin/pip" download --quiet --disable-pip-version-check --only-binary :all: \
    --python-version 3.13 "${tags[@]}" --dest "$1" "${@:2}" </dev/null >&2 || die "pip could not download ${*:2}"
}

# What the built-in templates and the tests' own sandboxes install from PyPI. The tests serve them.
fetch_guest_wheels() {
  local list wheels=$build/guest-wheels
  local pinned=(templates/*/requirements.txt) unpinned=(tests/{evals,gateway/credentials,templates/mcp_gateway}/guest-requirements.txt)
  ! cat "${pinned[@]}" "${unpinned[@]}" | cmp -s - "$wheels/requirements.txt" || return 0
  say "fetching the built-in templates' Python packages"
  rm -rf "$wheels"
  for list in "${pinned[@]}"; do download_guest_wheels "$wheels" --no-deps --requirement "$list"; done
  for list in "${unpinned[@]}"; do download_guest_wheels "$wheels" --requirement "$list"; done
  cat "${pinned[@]}" "${unpinned[@]}" >"$wheels/requirements.txt"
}

# A partial copy of Debian's archive, with its signed indexes and what the tests install in guests. It is
# refreshed at each run, because the indexes expire.
fetch_guest_debs() {
  say "fetching the built-in templates' Debian packages"
  /usr/bin/python3 scripts/lib/debian_mirror.py "$build/guest-debs" templates/*/packages.txt tests/evals/packages.txt \
    </dev/null >&2 ||
    die "could not copy Debian's archive"
}

# What the Dockerfile of examples/coding-agent installs. Its test serves them.
fetch_coding_agent() {
  local package folder=$build/coding-agent
  package=$(grep -o '@openai/codex@[0-9.]*' examples/coding-agent/Dockerfile)
  [[ ! -f $folder/${package##*@} ]] || return 0
  say "fetching $package"
  rm -rf "$folder"
  mkdir "$folder"
  run_npm "$folder" pack --silent "$package" "$package-linux-$(node -p process.arch)"
  touch "$folder/${package##*@}"
}

# What the other recipes in templates/agents install, at the releases that their test was written for.
fetch_other_agents() {
  local platform folder=$build/other-agents
  platform=linux-$(node -p process.arch)
  local packages=(@anthropic-ai/claude-code{,-"$platform"}@2.1.358 @google/gemini-cli@0.72.0 opencode-{ai,"$platform"}@1.19.5)
  [[ $(cat "$folder/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
  say "fetching ${packages[*]}"
  rm -rf "$folder"
  mkdir "$folder"
  run_npm "$folder" pack --silent "${packages[@]}"
  echo "${packages[*]}" >"$folder/packages"
}

# make_debian FILE SUITE MMDEBSTRAP_OPTION...: the file is kept between runs, since it takes a minute to make.
make_debian() {
  [[ ! -f $1 ]] || return 0
  say "making $1"
  mmdebstrap --quiet --mode=root --format=tar --dpkgopt=force-unsafe-io "${@:3}" \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --aptopt='Acquire::Retries "3"' \
    "$2" "$1.part" "${AIRLOCK_DEBIAN_MIRROR:-http://deb.debian.org/debian}" </dev/null >&2 ||
    die "mmdebstrap could not make $1"
  mv "$1.part" "$1"
}

# The files of a real image for the template tests, and of the TLS clients that the gateway's tests put in a guest.
make_test_images() {
  local small=(trixie --variant=essential --dpkgopt='path-exclude=/usr/share/'{doc,locale,zoneinfo}'/*')
  make_debian "$build/debian-with-docker.tar" "${small[@]}" \
    --include=systemd,docker.io,docker-cli,docker-buildx,docker-compose,iptables \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt=path-exclude=/usr/bin/{ctr,containerd-shim,containerd-shim-runc-v1}
  make_debian "$build/debian-with-apt.tar" "${small[@]}" --include=apt
  make_debian "$build/debian-with-podman.tar" "${small[@]}" --include=podman,crun,uidmap,fuse-overlayfs \
    --dpkgopt='path-exclude=/usr/share/man/*'
  make_debian "$build/debian-with-clients.tar" "${small[@]}" \
    --include=default-jre-headless,chromium-headless-shell,firefox-esr,ruby \
    --dpkgopt='path-exclude=/usr/lib/*/'{'libLLVM*','libgallium*','libz3*'}
}

fetch_client_wheels() {
  local wheels=$build/client-wheels
  [[ ! -d $wheels ]] || return 0
  say "fetching Deno and uv"
  "$build/venv/bin/pip" download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
    --dest "$wheels.part" deno uv </dev/null >&2 || die "pip could not download Deno and uv"
  mv "$wheels.part" "$wheels"
}

# What tests/cluster runs. Without micromamba, those of its tests that need them skip.
install_cluster_programs() {
  local folder=$build/cluster-programs
  if ! have micromamba; then
    say "SKIPPED: the tests of S3, of a whole cluster and of Kubernetes, whose programs come through micromamba"
  elif [[ ! -f $folder/installed || ! -x $folder/bin/vault ]]; then
    say "installing SeaweedFS, Vault and Kubernetes from conda-forge"
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      seaweedfs vault etcd kubernetes-{server,node,client,helm} </dev/null >&2 || die "micromamba could not install them"
    touch "$folder/installed"
  fi
}

fetch_heavy_test_programs() {
  install_other_clients
  install_validators
  fetch_guest_wheels
  fetch_guest_debs
  fetch_coding_agent
  fetch_other_agents
  fetch_client_wheels
  make_test_images
  install_cluster_programs
}
