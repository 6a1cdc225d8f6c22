#include "build/executor/builder_vm.h"

#include "base/embedded.h"
#include "base/files.h"
#include "image/blank_disk.h"

AIRLOCK_EMBEDDED(builder_accounts)
AIRLOCK_EMBEDDED(builder_archives)
AIRLOCK_EMBEDDED(builder_changes)
AIRLOCK_EMBEDDED(builder_commands)
AIRLOCK_EMBEDDED(builder_copying)
AIRLOCK_EMBEDDED(builder_downloads)
AIRLOCK_EMBEDDED(builder_main)
AIRLOCK_EMBEDDED(builder_mounts)
AIRLOCK_EMBEDDED(builder_system)

namespace airlock::build {
namespace {

// These two scripts implement the protocol that airlock_builder/main.py describes.
constexpr const char* kAwaitBuilder = "until [ -p /run/builder-request ]; do sleep 0.1; done";
constexpr const char* kSendInstruction =
    "exec 3<&0 4>&1 5>&2; echo $$ >/run/builder-request && read -r status </run/builder-status && exit "
    "$status";
constexpr Duration kStepLimit = 3h;

// The host-specific variables that a step gets. They are not part of a cache key or of the template. A step
// may record them, so each value must also be valid in a sandbox.
Variables host_environment(const node::GuestSetup& setup) {
  Variables env = setup.environment();
  if (const auto pip = setup.mirrors.find("pip"); pip != setup.mirrors.end()) {
    env["PIP_INDEX_URL"] = pip->second;
    if (pip->second.starts_with("http://")) env["PIP_TRUSTED_HOST"] = split(pip->second, '/').at(2);
  }
  return env;
}

// Writes the airlock_builder package into the guest's memory, and runs it.
std::string builder_start_command() {
  const std::map<std::string_view, std::string_view> modules = {
      {"accounts", builder_accounts()}, {"archives", builder_archives()}, {"commands", builder_commands()},
      {"changes", builder_changes()},   {"copying", builder_copying()},   {"downloads", builder_downloads()},
      {"mounts", builder_mounts()},     {"main", builder_main()},         {"system", builder_system()}};
  std::string command = "set -e; mkdir /run/airlock_builder\n";
  for (const auto& [name, source] : modules)
    command += fmt::format("printf %s {} >/run/airlock_builder/{}.py\n", shell_word(source), name);
  return command + "exec /usr/bin/python3 -I -S -B -X utf8 -c " +
         shell_word("import sys; sys.path.append('/run'); from airlock_builder.main import main; main()");
}

const char* compression_of(const Fd& file) {
  std::string magic(std::min<std::uint64_t>(size_of(file), 4), '\0');
  read_at(file, magic, 0);
  return magic.starts_with("\x1f\x8b") ? "gzip" : magic == "\x28\xb5\x2f\xfd" ? "zstd" : "none";
}

// Each line is a kind, an offset and a length.
DiskReport parse_changes(std::string_view list) {
  constexpr std::uint64_t kSize = image::kTemplateDiskBytes;
  DiskReport changes;
  while (!list.empty()) {
    const auto [line, rest] = split_once(list, '\n');
    list = rest;
    const auto [kind, numbers] = split_once(line, ' ');
    const auto offset = parse_number<std::uint64_t>(split_once(numbers, ' ').first).value_or(kSize);
    const auto length = parse_number<std::uint64_t>(split_once(numbers, ' ').second).value_or(kSize + 1);
    if (offset >= kSize || length > kSize - offset) throw node::unexpected_frame();
    const ByteRange whole_pages((offset + kPageBytes - 1) / kPageBytes * kPageBytes,
                                (offset + length) / kPageBytes * kPageBytes);
    (kind == "free" ? changes.free : kind == "metadata" ? changes.metadata : changes.written) += whole_pages;
  }
  return changes;
}

}  // namespace

GuestProfile BuilderVm::profile() {
  return {.user = "root", .start = builder_start_command(), .ready = kAwaitBuilder};
}

Task<> BuilderVm::begin(json::object instruction, bool has_input) {
  if (instruction.at("do") == "run") {
    instruction["host_env"] = json::value_from(host_environment(setup_));
    instruction["mirrors"] = json::value_from(setup_.mirrors);
  }
  if (instruction.contains("mounts") || instruction.at("do") == "download")
    instruction["placeholders"] = json::value_from(placeholders_);
  guest::Request request;
  request.set_user("root");
  for (const char* word : {"/bin/sh", "-c", kSendInstruction}) request.mutable_start()->add_argv(word);
  request.mutable_start()->add_argv(serialize(instruction));
  request.mutable_start()->set_open_stdin(has_input);
  node::AgentCall& call = call_.emplace(co_await vm_.call(request));
  pid_ = (co_await call.expect(guest::Reply::kStarted)).started().pid();
}

Task<std::string_view> BuilderVm::read() {
  if (!call_) throw Error(ErrorCode::internal, "no build instruction is running");
  node::AgentCall& call = *call_;
  for (;;) {
    const node::Frame frame = co_await call.next();
    if (frame.kind == FrameKind::stdout_data && !frame.bytes.empty()) co_return frame.bytes;
    log_.print(frame.bytes);
    if (!frame.is(guest::Reply::kExited)) continue;
    log_.end_line();
    const guest::Exited& exited = frame.reply.exited();
    const int status = exited.signal() != 0 ? 128 + exited.signal() : exited.code();
    if (status != 0) throw Error(ErrorCode::invalid_argument, fmt::format("exit status {}", status));
    co_return std::string_view();
  }
}

Task<> BuilderVm::feed(Fd file) {
  guest::Request request;
  request.mutable_input()->mutable_process()->set_pid(pid_);
  request.mutable_input()->set_then_close(true);
  node::AgentCall call = co_await vm_.call(request);
  std::string buffer(kMiB, '\0');
  while (const size_t size =
             co_await async::offload([&] { return read_some(file.get(), buffer, "read an archive"); }))
    co_await call.send_data({buffer.data(), size});
  co_await call.end_data();
  co_await call.expect(guest::Reply::kDone);
}

Task<> BuilderVm::run(json::object instruction, std::optional<fs::path> input) {
  Fd file = input ? Fd::open(*input, O_RDONLY) : Fd();
  if (input) instruction["compression"] = compression_of(file);
  co_await begin(std::move(instruction), input.has_value());
  const auto relay = [this]() -> Task<> {
    for (std::string_view piece; !(piece = co_await read()).empty();) log_.print(piece);
  };
  // If the instruction stops reading its input, its own exit status explains why.
  const auto feed_and_wait = [&]() -> Task<> {
    if (file) co_await async::attempt(feed(std::move(file)));
    co_await async::forever();
  };
  co_await async::with_timeout(kStepLimit, "the step", async::race(relay(), feed_and_wait()));
}

Task<std::string> BuilderVm::output_of(json::object instruction, size_t max_bytes) {
  co_await begin(std::move(instruction));
  std::string output;
  for (std::string_view piece; !(piece = co_await read()).empty(); output += piece) {
    if (output.size() > max_bytes) throw node::unexpected_frame();
  }
  co_return output;
}

Task<bool> BuilderVm::has_match(std::string pattern) {
  co_return co_await async::with_timeout(kStepLimit, "the search",
                                         output_of({{"do", "match"}, {"pattern", pattern}}, 10)) == "True\n";
}

Task<std::string> BuilderVm::download(json::object instruction) {
  co_return valid_utf8(
      co_await async::with_timeout(kStepLimit, "the download", output_of(std::move(instruction), 100)));
}

Task<DiskReport> BuilderVm::take_changes() {
  // Enough for the worst case, in which every other block is free and has its own line.
  constexpr size_t kMaxListBytes = 128 * kMiB;
  const std::string list = co_await async::with_timeout(kStepLimit, "listing the disk's changes",
                                                        output_of({{"do", "changes"}}, kMaxListBytes));
  co_return co_await async::offload_bulk([&] { return parse_changes(list); });
}

}  // namespace airlock::build
