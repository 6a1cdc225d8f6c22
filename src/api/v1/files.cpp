// The routes for single files and directories in a sandbox or a volume.
#include <sys/stat.h>

#include "api/transfer.h"
#include "api/v1/handlers.h"

namespace airlock::api::v1 {
namespace {

json::object describe_entry(const control::FileEntry& entry) {
  const std::uint32_t mode = entry.mode;
  return {{"path", valid_utf8(entry.path)},
          {"type", entry.link_target ? "symlink"
                   : S_ISREG(mode)   ? "file"
                   : S_ISDIR(mode)   ? "directory"
                                     : "other"},
          {"size", entry.size},
          {"mode", fmt::format("{:04o}", mode & 07777U)},
          {"owner", valid_utf8(entry.owner)},
          {"group", valid_utf8(entry.group)},
          {"modified_at", format_rfc3339(entry.modified_at)},
          {"link_target", text_or_null(entry.link_target.value_or(""))}};
}

std::string required_path(const Call& call) {
  std::string path = call.target.parameter("path").value_or("");
  if (path.empty()) throw Error(ErrorCode::invalid_argument, "the parameter 'path' is required");
  return path;
}

}  // namespace

Task<json::value> read_file(Call& call) {
  required_path(call);
  co_await call.enter_sandbox_or_volume();
  co_await download_file(call);
  co_return nullptr;
}

Task<json::value> write_file(Call& call) {
  control::WriteSpec spec{.path = required_path(call)};
  co_await call.enter_sandbox_or_volume();
  control::PendingWrite write =
      co_await call.control.files.write(call.guest(), std::move(spec), call.raw_body());
  const control::FileEntry entry = co_await call.while_client_waits(write.wait());
  call.audit_detail("bytes", entry.size);
  co_return describe_entry(entry);
}

Task<json::value> remove_file(Call& call) {
  const std::string path = required_path(call);
  co_await call.enter_sandbox_or_volume();
  co_await call.while_client_waits(call.control.files.remove(call.guest(), path));
  co_return done();
}

Task<json::value> stat_file(Call& call) {
  const std::string path = call.target.parameter("path").value_or("");
  co_await call.enter_sandbox_or_volume();
  co_return describe_entry(co_await call.while_client_waits(call.control.files.stat(call.guest(), path)));
}

Task<json::value> make_directory(Call& call) {
  const std::string path = call.body.required_text("path");
  co_await call.enter_sandbox_or_volume();
  co_return describe_entry(
      co_await call.while_client_waits(call.control.files.make_directory(call.guest(), path)));
}

Task<json::value> move_file(Call& call) {
  const std::string source = call.body.required_text("source");
  const std::string destination = call.body.required_text("destination");
  co_await call.enter_sandbox_or_volume();
  co_return describe_entry(
      co_await call.while_client_waits(call.control.files.move(call.guest(), source, destination)));
}

Task<json::value> list_directory(Call& call) {
  const std::string path = call.target.parameter("path").value_or("");
  const auto depth = static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(call.unsigned_parameter("depth").value_or(1), 1, 1000));
  co_await call.enter_sandbox_or_volume();
  json::array entries;
  for (const auto& entry :
       co_await call.while_client_waits(call.control.files.list(call.guest(), path, depth)))
    entries.push_back(describe_entry(entry));
  co_return json::object{{"data", std::move(entries)}};
}

}  // namespace airlock::api::v1
