#include "client/workspace/baseline.h"

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "client/process/session_stream.h"

namespace airlock::client {
namespace {

constexpr size_t kMaxPatchBytes = 1024 * kMiB;

constexpr const char* kScriptStart = R"sh(
set -ef
command -v git >/dev/null || { echo "a workspace needs git, and this template has none" >&2; exit 1; }
export GIT_CONFIG_NOSYSTEM=1 HOME=/nonexistent XDG_CONFIG_HOME= LC_ALL=C
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_GLOBAL
baseline=$PWD/../.airlock-baseline/git
copied() { git -c core.looseCompression=1 -c core.safecrlf=false --git-dir="$baseline" --work-tree=. "$@"; }
own() { (unset GIT_INDEX_FILE; git -c core.fsmonitor=false --git-dir=.git --work-tree=. "$@"); }
)sh";

// info/attributes overrides the workspace's .gitattributes, so the baseline stores each file's exact bytes.
// The baseline starts with hard links to the repository's objects, which survive if the repository is deleted
// or repacked. With the client's entries, git reads only the files that are not committed as they are. The
// index then lacks the other files' sizes and times, so the first diff reads those once.
constexpr const char* kRecordScript = R"sh(
git init --quiet --bare --template= --object-format="$(own rev-parse --show-object-format)" "$baseline"
mkdir "$baseline/info"
echo '* -text !eol !filter !ident !working-tree-encoding !diff' >"$baseline/info/attributes"
if [ "$1" = true ]; then
  own -c core.looseCompression=1 add --all --force
  own -c gc.auto=0 -c maintenance.auto=false commit --quiet --allow-empty --message "The workspace as it was copied"
fi
cp -Rl .git/objects "$baseline" 2>/dev/null || cp -Rf .git/objects "$baseline"
entries=$baseline/../entries
if [ -f "$entries" ] && committed=$(own rev-parse --quiet --verify 'HEAD^{tree}'); then
  copied update-index -z --index-info <"$entries"
  copied diff-index -z --cached --name-only --diff-filter=d "$committed" -- >"$entries"
  copied ls-files -z --others >>"$entries"
  copied update-index -z --add --stdin <"$entries"
  : >"$baseline/needs-refresh"
else
  copied add --all --force
fi
rm -f "$entries"
copied update-ref refs/copied "$(copied write-tree)"
own rev-parse --quiet --verify HEAD >"$baseline/start" || true
)sh";

// The script uses a temporary index, so a file that was created and later deleted leaves no trace.
// update-index skips a nested repository with a message, where `git add` would fail. A commit that was reset,
// amended or rebased away, or whose branch was deleted, is not reported, because the agent discarded it.
constexpr const char* kDiffScript = R"sh(
export GIT_INDEX_FILE="$baseline/index.$$"
list=$GIT_INDEX_FILE.list
trap 'rm -f "$GIT_INDEX_FILE" "$list" "$list.tracked"' EXIT
cp -p "$baseline/index" "$GIT_INDEX_FILE"
if [ -e "$baseline/needs-refresh" ]; then
  copied update-index -q --refresh
  cp -p "$GIT_INDEX_FILE" "$list"
  mv -f "$list" "$baseline/index"
  rm -f "$baseline/needs-refresh"
fi
copied diff-files -z --name-only --diff-filter=D >"$list"
copied update-index -z --force-remove --stdin <"$list"
copied ls-files -z --modified >"$list"
copied update-index -z --remove --stdin <"$list"
copied ls-files -z --others --exclude-standard >"$list"
copied update-index -z --add --replace --stdin <"$list"

add_tracked_ignored_files() {
  xargs -0 sh -c 'for path; do if [ -f "$path" ] || [ -L "$path" ]; then printf "%s\0" "$path"; fi; done' sh \
    <"$list.tracked" >"$list"
  copied update-index -z --add --replace --stdin <"$list"
}
report_unmerged() {
  name=$1; shift
  if [ -n "$(own rev-list -1 --ignore-missing "$name" --not HEAD $start "$@" --)" ]; then echo "Unmerged $name" >&2; fi
}
report_other_commits() {
  start=$(cat "$baseline/start" 2>/dev/null || true)
  for ref in $(own for-each-ref --format='%(refname)' refs/heads); do report_unmerged "$ref"; done
  for ref in $(own for-each-ref --format='%(refname)' refs/tags); do report_unmerged "$ref" --branches --remotes; done
  for commit in $({ own reflog show --format=%gs HEAD -- 2>/dev/null || true; own worktree list --porcelain; } |
      sed -n -e 's/^checkout: moving from \([0-9a-f]\{40,\}\) to .*/\1/p' -e 's/^HEAD //p' | sort -u); do
    report_unmerged "$commit" --branches --tags --remotes
  done
  own stash list --format='Stashed %gd' >&2
}
if [ ! -e .git ]; then
  :
elif [ "$(own config --bool core.sparseCheckout)" = true ]; then
  echo "the workspace is a sparse checkout, whose missing files would count as deleted; run \`git sparse-checkout disable\` there" >&2
  exit 1
elif own ls-files -z --cached --ignored --exclude-per-directory=.gitignore >"$list.tracked"; then
  add_tracked_ignored_files
  report_other_commits
else
  echo "Unreadable .git" >&2
fi
copied diff --cached --binary --no-renames --no-ext-diff --no-textconv refs/copied --
)sh";

constexpr const char* kBlobsScript = R"sh(printf '%s\n' "$@" | copied cat-file --batch)sh";

// Maps the prefix of a line of kDiffScript's standard error to the reason why the name after it was skipped.
constexpr auto kDiffWarnings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Ignoring path ", "it is another repository, or git takes no such name"},
    {"Unmerged ", "it has commits that are not checked out; merge it in the workspace"},
    {"Stashed ", "it is a stash; apply it in the workspace"},
    {"Unreadable ", "git cannot read it, so its commits are unknown"},
});

struct ScriptOutput {
  std::string printed;
  std::string errors;
};

Task<ScriptOutput> run_script(ApiClient& api, std::string sandbox_id, const char* script,
                              Arguments arguments) {
  ScriptOutput output;
  const auto collect = [&](int stream, std::string bytes) -> Task<> {
    if (stream == STDOUT_FILENO) output.printed += bytes;
    if (stream == STDERR_FILENO && output.errors.size() < kMiB) output.errors += bytes;
    if (output.printed.size() > kMaxPatchBytes)
      throw Error(ErrorCode::too_large, "the patch is over 1 GiB; `airlock cp` has no limit");
    co_return;
  };
  bool is_complete = true;
  arguments.insert(arguments.begin(), {"sh", "-c", std::string(kScriptStart) + script, "sh"});
  const json::object command = {{"command", json::value_from(arguments)}, {"cwd", kWorkspaceDirectory}};
  const auto on_output_lost = [&]() -> Task<> {
    is_complete = false;
    co_return;
  };
  const ProcessExit exit = co_await run_session(api, std::move(sandbox_id), command,
                                                {[](const std::string&) {}, collect, on_output_lost});
  if (exit.status != 0) throw Error(ErrorCode::internal, "in the sandbox: " + printable(trim(output.errors)));
  if (!is_complete) throw Error(ErrorCode::disconnected, "the sandbox stopped meanwhile; try again");
  co_return output;
}

// Takes one blob from the output of `git cat-file --batch`: "HASH blob SIZE", the content, and a line feed.
std::string_view take_blob(std::string_view& batch) {
  const auto [header, rest] = split_once(batch, '\n');
  const auto size = parse_number<size_t>(header.substr(header.rfind(' ') + 1));
  if (!size || *size >= rest.size())
    throw Error(ErrorCode::invalid_argument, "the sandbox did not send a file that its patch names");
  batch = rest.substr(*size + 1);
  return rest.substr(0, *size);
}

}  // namespace

Task<> record_baseline(ApiClient& api, std::string sandbox_id, CreateInitialCommit first_commit) {
  co_await run_script(api, std::move(sandbox_id), kRecordScript,
                      Arguments(1, first_commit == CreateInitialCommit::yes ? "true" : "false"));
}

Task<std::string> compare_with_baseline(ApiClient& api, std::string sandbox_id, SkippedFiles& skipped) {
  ScriptOutput output = co_await run_script(api, std::move(sandbox_id), kDiffScript, {});
  for (const std::string_view line : split(output.errors, '\n')) {
    for (const auto& [start, why] : kDiffWarnings) {
      if (line.starts_with(start)) skipped.add(std::string(line.substr(start.size())), why);
    }
  }
  co_return std::move(output.printed);
}

Task<BlobContents> read_baseline_blobs(ApiClient& api, std::string sandbox_id, Arguments hashes) {
  constexpr size_t kHashesPerBatch = 1000;
  BlobContents blobs;
  size_t total = 0;
  for (std::span rest(hashes); !rest.empty();) {
    const auto hash_batch = rest.first(std::min(rest.size(), kHashesPerBatch));
    rest = rest.subspan(hash_batch.size());
    const ScriptOutput output =
        co_await run_script(api, sandbox_id, kBlobsScript, Arguments(hash_batch.begin(), hash_batch.end()));
    total += output.printed.size();
    if (total > kMaxPatchBytes)
      throw Error(ErrorCode::too_large, "the changed files are over 1 GiB; `airlock cp` has no limit");
    std::string_view batch = output.printed;
    for (const std::string& hash : hash_batch) blobs[hash] = take_blob(batch);
  }
  co_return blobs;
}

}  // namespace airlock::client
