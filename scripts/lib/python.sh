# shellcheck shell=bash disable=SC2154 # common.sh sets $build.
# Virtual environments, made from the distribution's Python whatever else is on PATH.

# install_python_packages DIRECTORY PIP_ARGUMENT...
install_python_packages() {
  [[ -x $1/bin/pip ]] || /usr/bin/python3 -m venv --clear "$1" >&2
  # Most modules are never imported, and Python compiles the others when they are.
  "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile "${@:2}" </dev/null >&2 ||
    die "pip could not install ${*:2}"
}

# install_example FOLDER: into build/FOLDER. Each has its own, since the frameworks disagree on the version of e2b.
install_example() {
  install_python_packages "$build/$1" -r "$1/requirements.txt"
}
