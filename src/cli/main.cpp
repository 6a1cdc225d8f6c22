#include <csignal>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/logging.h"

namespace airlock::cli {
namespace {

// Or the next file to be opened would get what is meant for the terminal.
void fill_closed_standard_streams() {
  Fd filler = Fd::open("/dev/null", O_RDWR);
  for (; filler.get() <= STDERR_FILENO; filler = Fd::open("/dev/null", O_RDWR)) filler.release();
}

void add_commands(CommandLine& line) {
  line.root().set_version_flag("--version", "airlock " AIRLOCK_VERSION);
  line.begin_section("Sandboxes");
  add_sandbox_commands(line);
  add_mcp_command(line);
  line.begin_section("Templates and storage");
  add_template_commands(line);
  line.begin_section("Secrets and teams");
  add_secret_commands(line);
  add_team_commands(line);
  line.begin_section("This host");
  add_host_commands(line);
  add_cluster_commands(line);
  add_completion_commands(line);
  add_manual_command(line);
}

}  // namespace
}  // namespace airlock::cli

// For a build with sanitizers, where a gateway has no variables, and little memory. Leaks are not looked for:
// the server ends without unwinding, and a gateway may not trace itself.
extern "C" const char* __asan_default_options() { return "exitcode=66:detect_leaks=0:quarantine_size_mb=32"; }
extern "C" const char* __tsan_default_options() { return "exitcode=66:halt_on_error=1"; }

int main(int argc, char** argv) {
  int failure_status = 1;
  try {
    airlock::cli::fill_closed_standard_streams();
    std::signal(SIGPIPE, SIG_IGN);
    airlock::cli::log_as_text();
    // Only the launcher runs this one. There is one for each sandbox, and none should hold a parser in
    // memory.
    if (argc == 3 && std::string_view(argv[1]) == "gateway") return airlock::cli::gateway(argv[2]);
    airlock::cli::CommandLine line({argv, static_cast<size_t>(argc)});
    airlock::cli::add_commands(line);
    failure_status = line.failure_status();
    return line.dispatch();
  } catch (const std::exception& error) {
    airlock::cli::print_error(error.what());
    return failure_status;
  }
}
