#include "bench/timing.h"

#include <thread>

#include "base/files.h"
#include "base/public_id.h"
#include "base/text.h"
#include "client/discovery/background_server.h"
#include "node/vm/memory_budget.h"

namespace airlock::bench {

E2bClient start_bench_server(const DataDir& data, const std::string& vmm, unsigned pool_size,
                             Arguments flags) {
  data.create(service_account());
  // Overcommit is safe here, because the guests use little of their memory.
  flags.insert(flags.end(), {"--listen", "127.0.0.1:0", "--vmm", vmm, "--pool", std::to_string(pool_size),
                             "--pool-memory", "1M", "--overcommit", "100"});
  const std::string url = client::start_server(data, flags);
  E2bClient client(url, data.api_key());
  if (client.wait_until_ready()) {
    throw Error(ErrorCode::internal,
                fmt::format("a server did not start: {}", fmt::join(client::logged_messages(data), "; ")));
  }
  return client;
}

size_t load_clients() { return size_t{2} * std::max(std::thread::hardware_concurrency(), 1U); }

Arguments timed_command() { return {"/bin/bash", "-l", "-c", "echo hi"}; }

Task<Clock::time_point> first_output(E2bClient& client, const RemoteSandbox& sandbox) {
  std::optional<Clock::time_point> first;
  std::string printed;
  const auto record = [&](int /*stream*/, std::string bytes) -> Task<> {
    first = first.value_or(Clock::now());
    printed += bytes;
    co_return;
  };
  const int status = co_await client.run(sandbox, timed_command(), {[](std::int64_t) {}, record});
  if (status != 0 || printed != "hi\n")
    throw Error(ErrorCode::internal, "the command printed " + in_quotes(printed));
  co_return async::take_result(first);
}

std::string path_of(const RemoteSandbox& sandbox) {
  return "/v1/sandboxes/" + public_id(SandboxId::from(sandbox.id));
}

Task<RemoteSandbox> create_long_running(E2bClient& client) {
  RemoteSandbox long_running = co_await client.create({{"templateID", "base"}, {"timeout", 86400 * 30}});
  for (int i = 0; i < 5; ++i) co_await first_output(client, long_running);
  co_return long_running;
}

Task<std::string> run_in_guest(E2bClient& client, const RemoteSandbox& sandbox, std::string script) {
  std::string printed;
  const auto collect = [&](int /*stream*/, std::string bytes) -> Task<> {
    printed += bytes;
    co_return;
  };
  if (co_await client.run(sandbox, {"/bin/bash", "-c", script}, {[](std::int64_t) {}, collect}) != 0)
    throw Error(ErrorCode::internal, fmt::format("{} failed: {}", in_quotes(script), printable(printed)));
  co_return printed;
}

std::string describe_host(const vmm::Traits& traits) {
  const std::string processors = read_file("/proc/cpuinfo");
  std::string_view model = "a processor that gives no name";
  for (const std::string_view line : split(processors, '\n')) {
    if (line.starts_with("model name")) model = trim(split_once(line, ':').second);
  }
  return fmt::format("{}\n{} cores of {}, and {} GiB", traits.isolation, std::thread::hardware_concurrency(),
                     model, node::host_memory_mib() / 1024);
}

double kib_in(const fs::path& file, std::string_view field) {
  std::string text;
  try {
    text = read_file(file);
  } catch (const Error&) {
    return 0;
  }
  for (const std::string_view line : split(text, '\n')) {
    const auto [name, value] = split_once(line, ':');
    if (name == field) return parse_number<unsigned>(split_once(trim(value), ' ').first).value_or(0);
  }
  return 0;
}

Task<TimedCreate> time_create(E2bClient& client, json::object request) {
  const auto began = Clock::now();
  RemoteSandbox sandbox = co_await client.create(std::move(request));
  const auto created = Clock::now();
  const auto printed = co_await first_output(client, sandbox);
  co_return TimedCreate{std::move(sandbox), {created - began, printed - began}};
}

Task<double> first_create_with_packages(E2bClient& client, std::string template_name) {
  const json::value policy = json::parse(R"({"allow": ["@packages"]})");
  Samples first;
  Samples later;
  for (Samples* row : {&first, &later, &later, &later}) {
    const auto [sandbox, times] =
        co_await time_create(client, {{"templateID", template_name}, {"policy", policy}});
    row->add(times.first_output);
    co_await client.kill(sandbox);
  }
  co_return ratio_of_medians(first, later);
}

}  // namespace airlock::bench
