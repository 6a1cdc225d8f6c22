#include "control/guest/guest_processes.h"

#include "control/events/masker.h"
#include "control/guest/agent_protocol.h"

namespace airlock::control {
namespace {

guest::Selector to_message(const ProcessSelector& selector) {
  guest::Selector message;
  message.set_pid(selector.pid);
  message.set_tag(selector.tag);
  return message;
}

guest::TerminalSize to_message(TerminalSize size) {
  guest::TerminalSize message;
  message.set_cols(size.cols);
  message.set_rows(size.rows);
  return message;
}

// The agent has the variables of the time when its VM started, and a secret may have been given since.
Variables placeholders_of(const SandboxRegistry& registry, const SandboxId& id) {
  const auto live = registry.live(id);
  if (!live || !live->record().vm) return {};
  const auto policy = live->policy_in(live->record());
  Variables env = policy->environment();
  std::erase_if(env, [&](const auto& each) { return live->record().env.contains(each.first); });
  return env;
}

guest::Request start_request(const ProcessSpec& spec, Variables defaults = {}) {
  guest::Request request;
  guest::Start& start = spec.detached ? *request.mutable_start_detached() : *request.mutable_start();
  for (const std::string& argument : spec.argv) start.add_argv(argument);
  for (const auto& [name, value] : spec.env) defaults[name] = value;
  node::add_variables(*start.mutable_env(), defaults);
  start.set_cwd(spec.cwd);
  start.set_open_stdin(spec.open_stdin);
  if (spec.terminal) *start.mutable_terminal() = to_message(*spec.terminal);
  start.set_timeout_ms(static_cast<std::uint64_t>(spec.timeout.count()));
  start.set_tag(spec.tag);
  start.set_end_at_exit(spec.end_at_exit);
  start.set_keep_output(spec.keep_output);
  return request;
}

ExitStatus exit_status_from(const guest::Exited& exited) {
  return {exited.code(), exited.signal(), exited.timed_out(), exited.out_of_memory()};
}

// An offset from a guest is capped, so that adding to it cannot overflow.
std::uint64_t capped_offset(std::uint64_t offset) { return std::min(offset, std::uint64_t{1} << 52U); }

ProcessInfo process_info_from(const guest::Process& process) {
  const guest::Start& start = process.start();
  if (start.argv().empty()) throw node::unexpected_frame();
  ProcessInfo info{.pid = process.pid(),
                   .spec = {.argv = {start.argv().begin(), start.argv().end()},
                            .env = variables_from(start.env()),
                            .cwd = start.cwd(),
                            .open_stdin = start.open_stdin(),
                            .tag = start.tag(),
                            .detached = process.detached()},
                   .user = process.user()};
  if (start.has_terminal()) info.spec.terminal = {start.terminal().cols(), start.terminal().rows()};
  if (process.started_unix_nanos() > 0)
    info.started_at = Time(std::chrono::microseconds(process.started_unix_nanos() / 1000));
  if (process.has_output_bytes()) info.output_bytes = capped_offset(process.output_bytes());
  if (process.has_exited()) info.exit = exit_status_from(process.exited());
  return info;
}

OutputStream output_stream_of(FrameKind kind) {
  switch (kind) {
    case FrameKind::stdout_data: return OutputStream::standard_output;
    case FrameKind::stderr_data: return OutputStream::standard_error;
    case FrameKind::terminal_data: return OutputStream::terminal;
    default: throw node::unexpected_frame();
  }
}

// `request` starts a process or attaches to one.
Task<AttachedProcess> open_output(SandboxRegistry& registry, GuestTarget target, guest::Request request,
                                  std::string tag) {
  AgentCallPtr call = co_await call_agent(registry, target, std::move(request));
  constexpr size_t kMaxModesBytes = 1024;
  const guest::Started started = (co_await call->expect(guest::Reply::kStarted)).started();
  std::optional<AttachedProcess::Position> position;
  if (started.has_offset())
    position = {capped_offset(started.offset()), started.terminal_modes().substr(0, kMaxModesBytes)};
  co_return AttachedProcess(std::move(call), std::move(target), {started.pid(), std::move(tag)},
                            std::move(position));
}

Task<> send_command(SandboxRegistry& registry, GuestTarget target, guest::Request request) {
  co_await ask_agent(registry, std::move(target), std::move(request), guest::Reply::kDone);
}

}  // namespace

Task<ExitStatus> AttachedProcess::relay_output(OutputSink sink) {
  node::Frame frame;
  while (!(frame = co_await call_->next()).is(guest::Reply::kExited))
    co_await sink(output_stream_of(frame.kind), frame.bytes);
  co_return exit_status_from(frame.reply.exited());
}

Task<> ProcessInput::write(std::string_view bytes) { return call_->send_data(bytes); }

Task<> ProcessInput::finish() { return call_->end_data(); }

Task<> ProcessInput::wait_until_written() { co_await call_->expect(guest::Reply::kDone); }

size_t start_request_size(const std::string& user, const ProcessSpec& spec) {
  guest::Request request = start_request(spec);
  request.set_user(user);
  return request.ByteSizeLong();
}

Task<AttachedProcess> GuestProcesses::start(GuestTarget target, ProcessSpec spec,
                                            std::vector<std::string> logged_argv) {
  if (spec.detached) co_await count_detached_activity(target.sandbox());
  AttachedProcess process = co_await start_unlogged(std::move(target), spec);
  if (!logged_argv.empty()) spec.argv = std::move(logged_argv);
  // A read-only key can read this log.
  for (std::string& word : spec.argv) {
    if (const size_t length = mcp_options_in(word).size())
      word.replace(word.size() - length, length, kMasked);
  }
  log_activity(
      process.target().sandbox(), "process started",
      {{"pid", std::to_string(process.pid())}, {"command", fmt::to_string(fmt::join(spec.argv, " "))}});
  co_return process;
}

Task<AttachedProcess> GuestProcesses::start_unlogged(GuestTarget target, const ProcessSpec& spec) {
  guest::Request request = start_request(spec, std::holds_alternative<SandboxId>(target.guest)
                                                   ? placeholders_of(registry_, target.sandbox())
                                                   : Variables());
  return open_output(registry_, std::move(target), std::move(request), spec.tag);
}

Task<AttachedProcess> GuestProcesses::attach(GuestTarget target, ProcessSelector process,
                                             std::optional<std::uint64_t> offset) {
  guest::Request request;
  *request.mutable_attach() = to_message(process);
  if (offset) request.set_replay_from(*offset);
  return open_output(registry_, std::move(target), std::move(request), std::move(process.tag));
}

Task<> GuestProcesses::count_detached_activity(SandboxId id) {
  if (registry_.alive(id) == nullptr) throw not_running_error(id);
  const auto live = registry_.live(id);
  if (live->record().runs_detached) co_return;
  co_await async::shielded(live->change(kSetRules, [](store::Sandbox& draft) -> Task<> {
    draft.runs_detached = true;
    co_return;
  }));
}

Task<ExitStatus> GuestProcesses::wait(AttachedProcess& process, OutputSink sink,
                                      std::optional<Instant> deadline) {
  std::optional<ExitStatus> reported;
  Task<> output = async::store_result(process.relay_output(std::move(sink)), reported);
  co_await (deadline ? async::race(std::move(output), async::sleep(*deadline - monotonic_now()))
                     : std::move(output));
  const ExitStatus exit = reported.value_or(ExitStatus{.timed_out = true});
  const std::string status = exit.timed_out       ? "timed out"
                             : exit.out_of_memory ? "out of memory"
                                                  : status_text(exit);
  log_activity(process.target().sandbox(), "process ended",
               {{"pid", std::to_string(process.pid())}, {"status", status}});
  co_return exit;
}

Task<CommandResult> GuestProcesses::collect(AttachedProcess& process, std::optional<std::string> input) {
  CommandResult result;
  const auto keep = [&](OutputStream stream, std::string_view bytes) -> Task<> {
    std::string& kept =
        stream == OutputStream::standard_error ? result.standard_error : result.standard_output;
    const size_t room = CommandResult::kMaxOutputBytes - kept.size();
    result.truncated = result.truncated || bytes.size() > room;
    kept += bytes.substr(0, room);
    co_return;
  };
  const auto read_output = [&]() -> Task<> { result.exit = co_await wait(process, keep); };
  // A command need not read its input, so neither the end nor the failure of the write ends the command.
  const auto write_input = [&]() -> Task<> {
    if (input)
      co_await async::attempt(
          send_input(process.target(), process.selector(), *std::move(input), StdinAfterWrite::close));
    co_await async::forever();
  };
  co_await async::race(read_output(), write_input());
  co_return result;
}

Task<std::vector<ProcessInfo>> GuestProcesses::list(GuestTarget target) {
  guest::Request request;
  request.mutable_list_processes();
  const AgentCallPtr call = co_await call_agent(registry_, std::move(target), std::move(request));
  std::vector<ProcessInfo> processes;
  for (const guest::Reply& reply : co_await call->collect(guest::Reply::kProcess))
    processes.push_back(process_info_from(reply.process()));
  co_return processes;
}

Task<ProcessInput> GuestProcesses::open_input(GuestTarget target, ProcessSelector process,
                                              StdinAfterWrite after) {
  guest::Request request;
  *request.mutable_input()->mutable_process() = to_message(process);
  request.mutable_input()->set_then_close(after == StdinAfterWrite::close);
  co_return ProcessInput(co_await call_agent(registry_, std::move(target), std::move(request)));
}

Task<> GuestProcesses::send_input(GuestTarget target, ProcessSelector process, std::string bytes,
                                  StdinAfterWrite after) {
  ProcessInput input = co_await open_input(std::move(target), std::move(process), after);
  co_await input.write(bytes);
  co_await input.finish();
  co_await input.wait_until_written();
}

Task<> GuestProcesses::send_signal(GuestTarget target, const ProcessSelector& process, int signal,
                                   SignalScope scope) {
  guest::Request request;
  *request.mutable_signal()->mutable_process() = to_message(process);
  request.mutable_signal()->set_number(signal);
  request.mutable_signal()->set_whole_group(scope == SignalScope::group);
  return send_command(registry_, std::move(target), std::move(request));
}

Task<> GuestProcesses::resize_terminal(GuestTarget target, const ProcessSelector& process,
                                       TerminalSize size) {
  guest::Request request;
  *request.mutable_resize()->mutable_process() = to_message(process);
  *request.mutable_resize()->mutable_size() = to_message(size);
  return send_command(registry_, std::move(target), std::move(request));
}

void GuestProcesses::log_activity(const SandboxId& sandbox, std::string message, Variables fields) {
  if (registry_.alive(sandbox) == nullptr) return;
  registry_.live(sandbox)->activity_log.add_process(std::move(message), std::move(fields));
}

}  // namespace airlock::control
