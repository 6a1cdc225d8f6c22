#include "api/e2b/volumes.h"

#include <sys/stat.h>

#include "api/e2b/paging.h"
#include "api/tokens.h"
#include "api/transfer.h"
#include "crypto/digest.h"

namespace airlock::api::e2b {
namespace {

std::string volume_token(const Call& call, std::string_view volume_id, const KeyId& key) {
  return token_from_seed(hex(call.control.volumes.token_seed(volume_id).reveal()), key, TokenKind::access);
}

json::object describe_volume(const store::Volume& volume) {
  return {{"volumeID", volume.id.uuid()}, {"name", volume.name}};
}

json::object describe_with_token(const Call& call, const store::Volume& volume) {
  json::object described = describe_volume(volume);
  described["token"] = volume_token(call, volume.id.uuid(), call.key().id);
  return described;
}

Task<store::Volume> volume_in_path(Call& call) {
  store::Volume volume = co_await call.control.volumes.with_id(call.tenant(), call.captures.at(0));
  call.audit_detail("volume", json::string(volume.name));
  co_return volume;
}

json::object describe_volume_entry(const control::FileEntry& entry) {
  json::object described = {{"name", valid_utf8(fs::path(entry.path).filename().native())},
                            {"type", entry.link_target     ? "symlink"
                                     : S_ISREG(entry.mode) ? "file"
                                     : S_ISDIR(entry.mode) ? "directory"
                                                           : "unknown"},
                            {"path", valid_utf8(entry.path)},
                            {"size", entry.size},
                            {"mode", entry.mode & ALLPERMS},
                            {"uid", entry.uid},
                            {"gid", entry.gid},
                            {"atime", format_rfc3339(entry.accessed_at)},
                            {"mtime", format_rfc3339(entry.modified_at)},
                            {"ctime", format_rfc3339(entry.changed_at)}};
  if (entry.link_target) described["target"] = valid_utf8(*entry.link_target);
  return described;
}

std::optional<std::uint32_t> count_parameter(const Call& call, const std::string& name) {
  return parsed_parameter(call.target, name,
                          [](std::string_view text) { return parse_number<std::uint32_t>(text); });
}

control::VolumeFileOptions options_in_query(const Call& call) {
  return {count_parameter(call, "uid"), count_parameter(call, "gid"), count_parameter(call, "mode"),
          choice_parameter(call.target, "force", {"false", "true"}) == 1};
}

// Enters the volume, and returns the path that the request names.
Task<std::string> enter_content(Call& call, control::VolumeFileOptions options = {}) {
  std::string path = call.target.parameter("path").value_or("");
  if (path.empty()) throw Error(ErrorCode::invalid_argument, "the parameter 'path' is required");
  call.enter_volume(co_await volume_in_path(call), options);
  co_return path;
}

Task<> reply_with_volume_entry(Call& call, Task<control::FileEntry> entry, unsigned status = 200) {
  co_await call.reply(describe_volume_entry(co_await call.while_client_waits(std::move(entry))), status);
}

}  // namespace

Task<> create_volume(Call& call) {
  const JsonFields body = co_await call.read_fields();
  std::optional<store::Volume> volume;
  const auto error = co_await async::attempt(async::store_result(
      call.control.volumes.create(call.tenant(), body.required_text("name"), body.count("sizeMB")), volume));
  // E2B answers 400 for a name that is taken.
  if (error && error->code() == ErrorCode::already_exists)
    throw Error(ErrorCode::invalid_argument, error->what());
  if (error) error->rethrow();
  co_await call.reply(describe_with_token(call, async::take_result(volume)), 201);
}

Task<> list_volumes(Call& call) {
  json::array items;
  for (const store::Volume& volume : co_await call.control.volumes.list(call.tenant(), "", INT64_MAX)) {
    if (!volume.is_snapshot()) items.push_back(describe_volume(volume));
  }
  co_await call.reply(std::move(items));
}

Task<> get_volume(Call& call) {
  co_await call.reply(describe_with_token(call, co_await volume_in_path(call)));
}

Task<> delete_volume(Call& call) {
  co_await call.control.volumes.remove(co_await volume_in_path(call));
  co_await call.exchange.respond({204});
}

void check_volume_token(Call& call) {
  const std::string token = call.bearer();
  const store::Key* key = key_named_in(token, call.control.keys);
  if (key == nullptr || !equal_in_constant_time(token, volume_token(call, call.captures.at(0), key->id)))
    throw Error(ErrorCode::unauthenticated,
                "the volume's token is missing or wrong; Volume.connect() gets a new one");
  call.authenticate_as(*key);
}

Task<> read_volume_file(Call& call) {
  co_await enter_content(call);
  co_await download_file(call);
}

Task<> write_volume_file(Call& call) {
  const std::string path = co_await enter_content(call, options_in_query(call));
  control::PendingWrite write = co_await call.control.files.write(call.guest(), {path}, call.raw_body());
  const control::FileEntry entry = co_await call.while_client_waits(write.wait());
  call.audit_detail("bytes", entry.size);
  co_await call.reply(describe_volume_entry(entry), 201);
}

Task<> list_volume_directory(Call& call) {
  const std::uint32_t depth = std::clamp(count_parameter(call, "depth").value_or(1), 1U, 1000U);
  const std::string path = co_await enter_content(call);
  json::array entries;
  for (const auto& entry :
       co_await call.while_client_waits(call.control.files.list(call.guest(), path, depth)))
    entries.push_back(describe_volume_entry(entry));
  co_await call.reply(std::move(entries));
}

Task<> make_volume_directory(Call& call) {
  co_await call.read_fields();
  const std::string path = co_await enter_content(call, options_in_query(call));
  co_await reply_with_volume_entry(call, call.control.files.make_directory(call.guest(), path), 201);
}

Task<> stat_volume_path(Call& call) {
  const std::string path = co_await enter_content(call);
  co_await reply_with_volume_entry(call, call.control.files.stat(call.guest(), path));
}

Task<> update_volume_path(Call& call) {
  const JsonFields body = co_await call.read_fields();
  const std::string path =
      co_await enter_content(call, {body.count("uid"), body.count("gid"), body.count("mode")});
  co_await reply_with_volume_entry(call, call.control.files.set_attributes(call.guest(), path));
}

Task<> remove_volume_path(Call& call) {
  const std::string path = co_await enter_content(call);
  co_await call.while_client_waits(call.control.files.remove(call.guest(), path));
  co_await call.exchange.respond({204});
}

}  // namespace airlock::api::e2b
