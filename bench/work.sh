# shellcheck shell=bash
# What each guest of the `work` part runs. It prints nothing until all of it has succeeded.
set -euo pipefail
cd "$(mktemp -d ~/work-XXXXXX)"

python3 -c 'import pip._internal.commands.install'

[[ $(node -p '6 * 7') == 42 ]]

cat >main.cpp <<'SOURCE'
#include <iostream>
#include <map>
#include <string>
int main() { std::cout << std::map<std::string, int>{{"answer", 42}}.at("answer") << '\n'; }
SOURCE
g++ -o main main.cpp
[[ $(./main) == 42 ]]

git init --quiet --initial-branch main
git --work-tree /usr/share add --intent-to-add /usr/share
(($(git --work-tree /usr/share status --short | wc -l) > 10000))

echo finished
