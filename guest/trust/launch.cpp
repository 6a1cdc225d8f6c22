#include "guest/trust/launch.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "guest/trust/program_stores.h"
#include "guest/trust/root.h"
#include "guest/trust/runtime_wrapper.h"

namespace airlock::guest {
namespace {

Launch describe_launch(const fs::path& process, const fs::path& program) {
  // The path is relative to the process's mount namespace, and the process may be in a chroot.
  Launch launch{.program = "/" / program.lexically_relative(fs::read_symlink(process / "root"))};
  const std::string status = read_file(process / "status");
  // The line has the real, effective, saved and filesystem ids.
  const auto filesystem_id = [&](const char* label) {
    const auto line = split_once(std::string_view(status).substr(status.find(label) + 1), '\n').first;
    if (const auto id = parse_number<uid_t>(split(line, '\t').back())) return *id;
    throw Error(ErrorCode::internal, "a process's status is malformed");
  };
  launch.uid = filesystem_id("\nUid:");
  launch.gid = filesystem_id("\nGid:");
  launch.is_in_user_namespace = !fs::equivalent(process / "ns/user", "/proc/self/ns/user");
  const std::string environment = read_file(process / "environ");
  for (const std::string_view each : split(environment, '\0'))
    launch.environment.emplace(split_once(each, '='));
  return launch;
}

}  // namespace

bool needs_trust_at_launch(const fs::path& program) {
  return has_own_store(program) || is_container_runtime(program) || has_own_runtime_paths(program);
}

void prepare_trust_at_launch(const fs::path& process, const fs::path& program) {
  const Root root(process / "root");
  if (has_own_store(program)) {
    const Launch launch = describe_launch(process, program);
    const Authorities authorities = Authorities::read();
    root.edit([&](FileEditor& editor) { update_own_store(editor, authorities, launch); });
  } else if (root.is_guests()) {
    install_runtime_wrappers(program);
  }
}

}  // namespace airlock::guest
