#include "control/guest/guest_archives.h"

#include <csignal>

#include "base/scope_guard.h"
#include "control/guest/agent_protocol.h"

namespace airlock::control {

Task<AttachedProcess> GuestArchives::start_tar(GuestTarget target, ProcessSpec spec) {
  try {
    co_return co_await processes_.start_unlogged(std::move(target), spec);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    throw Error(ErrorCode::conflict,
                "this request needs tar in the sandbox, and the sandbox's template has none");
  }
}

Task<AttachedProcess> GuestArchives::start_packing(GuestTarget target, std::string directory) {
  return start_tar(std::move(target), {.argv = {"tar", "-cf", "-", "."}, .cwd = std::move(directory)});
}

Task<> GuestArchives::read_archive(AttachedProcess& tar, ArchiveSink sink) {
  constexpr size_t kMaxErrorOutput = 1000;
  ScopeGuard abandoned([&] { tasks_.spawn("killing tar", kill_tar(tar.target(), tar.selector())); });
  std::string error_output;
  const ExitStatus exit =
      co_await tar.relay_output([&](OutputStream stream, std::string_view bytes) -> Task<> {
        if (stream == OutputStream::standard_error && error_output.size() < kMaxErrorOutput)
          error_output += bytes;
        if (stream == OutputStream::standard_output && sink) co_await sink(bytes);
      });
  abandoned.dismiss();
  if (exit.code == 0 && exit.signal == 0) co_return;
  throw Error(ErrorCode::invalid_argument, error_output.empty()
                                               ? "tar failed: " + status_text(exit)
                                               : printable(trim(error_output), kMaxErrorOutput));
}

Task<> GuestArchives::kill_tar(GuestTarget target, ProcessSelector process) {
  co_await async::attempt(
      async::with_timeout(1min, "killing tar",
                          processes_.send_signal(std::move(target), process, SIGKILL, SignalScope::process)));
}

Task<> GuestArchives::unpack(GuestTarget target, std::string directory, http::BodySource archive,
                             std::function<Task<>()> fail_on_disconnect) {
  guest::Request request;
  request.mutable_stage()->set_path(directory);
  const AgentCallPtr staging = co_await call_agent(registry_, target, std::move(request));
  std::optional<guest::Reply> staged;
  auto error = co_await async::attempt(async::store_result(staging->expect(guest::Reply::kEntry), staged));
  if (error && error->code() != ErrorCode::unsupported) error->rethrow();
  // The agent in an old snapshot cannot stage, so tar then writes to the directory itself.
  if (!staged) {
    std::optional<FileEntry> created;
    error = co_await async::attempt(async::store_result(files_.make_directory(target, directory), created));
    if (error && error->code() != ErrorCode::already_exists) error->rethrow();
  }

  ProcessSpec spec{
      .argv = {"tar", "-xpf", "-"}, .cwd = staged ? staged->entry().path() : directory, .open_stdin = true};
  AttachedProcess tar = co_await start_tar(target, std::move(spec));
  co_await async::race(read_archive(tar, nullptr), send_archive(tar, archive, fail_on_disconnect));
  if (!staged) co_return;

  co_await staging->end_data();
  const auto commit = [&]() -> Task<> { co_await staging->expect(guest::Reply::kDone); };
  co_await async::race(commit(), fail_on_disconnect());
}

// Ends only by throwing. Failed writes are ignored, because tar stops reading at the archive's end, or at an
// error that it reports itself.
Task<> GuestArchives::send_archive(const AttachedProcess& tar, const http::BodySource& archive,
                                   const std::function<Task<>()>& fail_on_disconnect) {
  ProcessInput input = co_await processes_.open_input(tar.target(), tar.selector(), StdinAfterWrite::close);
  bool is_reading = true;
  for (std::string_view chunk; !(chunk = co_await archive()).empty();)
    is_reading = is_reading && !co_await async::attempt(input.write(chunk));
  co_await async::attempt(input.finish());
  co_await fail_on_disconnect();
}

}  // namespace airlock::control
