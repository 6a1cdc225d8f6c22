// `airlock logs` and `airlock egress`
#include "cli/command_list.h"
#include "cli/connect.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "client/egress_summary.h"
#include "client/process/attached_process.h"
#include "command_line/flags.h"

namespace airlock::cli {
namespace {

struct LogOptions {
  std::string sandbox;
  bool follow = false;
  bool json = false;
  bool output = false;
  std::string process;
};

using GetLogPage = Task<client::LogPage> (*)(client::ApiClient&, std::string, std::int64_t);
// Receives each page that is not empty, and the sequence of the last record before that page.
using PrintLogPage = void (*)(const LogOptions&, const json::array& records, std::int64_t after);

Task<> read_log(client::ApiClient& api, const LogOptions& options, GetLogPage get_page,
                PrintLogPage print_page) {
  const std::string id = co_await client::resolve_sandbox(api, options.sandbox);
  for (std::int64_t last = 0;;) {
    const client::LogPage page = co_await get_page(api, id, last);
    if (!page.records.empty())
      print_page(options, page.records, std::exchange(last, page.records.back().at("sequence").as_int64()));
    if (!options.follow || !page.more_may_come) co_return;
    co_await async::sleep(250ms);
  }
}

std::string format_log_entry(const json::value& entry) {
  std::string text = fmt::format("{} {:<5} {}", format_time(client::text_at(entry, "time")),
                                 client::text_at(entry, "level"), client::text_at(entry, "message"));
  for (const auto& field : entry.at("fields").as_object())
    text +=
        fmt::format("  {}={}", std::string_view(field.key()), std::string_view(field.value().as_string()));
  return printable(text);
}

void print_sandbox_log_page(const LogOptions& options, const json::array& entries, std::int64_t /*after*/) {
  for (const json::value& entry : entries)
    print_line(options.json ? json_line(entry) : format_log_entry(entry));
}

void print_egress_log_page(const LogOptions& options, const json::array& records, std::int64_t after) {
  for (const json::value& record : records)
    print_line(options.json ? json_line(record) : client::format_egress_record(record.as_object()));
  if (records.back().at("sequence").as_int64() > after + std::ssize(records))
    print_error(
        "some records are missing; the log keeps only the latest, and a crash can lose a second of it");
}

Task<> print_process_output(client::ApiClient& api, const LogOptions& options) {
  const std::string id = co_await client::resolve_sandbox(api, options.sandbox);
  co_await client::read_process_output(
      api, id, co_await client::find_process(api, id, options.process), options.follow,
      [](int stream, std::string_view bytes) { write_all(stream, bytes, "print the output"); },
      [] { print_error("some output is no longer kept"); });
}

CLI::App& add_log_command(CommandLine& line, LogOptions& options, const char* name, const char* help,
                          GetLogPage get_page, PrintLogPage print_page) {
  CLI::App& app = line.add_with_data_dir(
      line.root(), name, help, [&options, get_page, print_page](const ServerLocation& server) {
        client::ApiClient api = connect_to_server(server);
        async::run(options.output || !options.process.empty() ? print_process_output(api, options)
                                                              : read_log(api, options, get_page, print_page));
        return 0;
      });
  add_sandbox_argument(app, options.sandbox);
  app.add_flag("-f,--follow", options.follow, "Keep printing new records until the sandbox ends");
  app.add_flag("--json", options.json, "Print one JSON object on each line");
  return app;
}

}  // namespace

void add_log_commands(CommandLine& line) {
  auto& options = line.make_options<LogOptions>();
  CLI::App& logs =
      add_log_command(line, options, "logs", "Print what was done to a sandbox, and what was run in it",
                      client::get_sandbox_log, print_sandbox_log_page);
  logs.add_option("PROCESS", options.process,
                  "Print this command's output instead. It is a pid from `airlock ps`, or a process's id")
      ->excludes("--json");
  logs.add_flag("-o,--output", options.output, "Print the output of the latest detached command instead")
      ->excludes("--json");
  add_examples(logs, {"logs -f dev", "logs -o dev", "logs -f dev 214"});
  CLI::App& egress = add_log_command(line, line.make_options<LogOptions>(), "egress",
                                     "Print what a sandbox's gateway allowed and blocked",
                                     client::get_egress_log, print_egress_log_page);
  add_examples(egress, {"egress -f dev"});
}

}  // namespace airlock::cli
