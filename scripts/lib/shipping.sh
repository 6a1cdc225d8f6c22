# shellcheck shell=bash disable=SC2154 # firecracker.sh sets $firecracker_dir.
# What the container image and the offline bundle both take from this host.

# pack_stock DIRECTORY FILE: `base` and the kernel, with their holes. tar takes it for a change when a running server
# links to one of these files.
pack_stock() {
  tar --create --sparse --zstd --file "$2" --owner 10001 --group 0 --numeric-owner --exclude kernel.deb \
    --warning=no-file-changed -C "${1%/*}" "${1##*/}" || (($? == 1))
}

# copy_firecracker FOLDER: fails if this host has none.
copy_firecracker() {
  local program
  have_firecracker || return
  for program in firecracker jailer; do
    install -D -t "$1" "$(type -P "$program" || echo "$firecracker_dir/$program")"
  done
}
