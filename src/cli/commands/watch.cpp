// `airlock watch`
//
// The terminal shows nothing that a guest printed, and one question at a time. A guest chooses only the host,
// the method and the path, none of which can hold a space or a control character.
#include <poll.h>
#include <termios.h>

#include "base/fd.h"
#include "cli/command_list.h"
#include "cli/connect.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "client/steering.h"

namespace airlock::cli {
namespace {

using client::QuestionInfo;

constexpr Duration kPollInterval = 400ms;

struct Choice {
  std::string answer;
  std::optional<std::string> rule;
};

std::string describe(const QuestionInfo& question) {
  // The host comes before the path, and the path is short, so that a path cannot pass for the host.
  constexpr size_t kMaxPath = 120;
  const std::string sandbox = question.sandbox_name.value_or(client::short_id(question.sandbox_id));
  std::string text = fmt::format("\nSandbox {} wants to reach {}, port {}\n", in_quotes(sandbox),
                                 printable(question.host), question.port);
  if (question.method)
    text += fmt::format("  request: {} {}\n", printable(*question.method),
                        printable(question.path.value_or(""), kMaxPath));
  text += fmt::format("  o  once: only this {}\n", question.is_websocket
                                                       ? "WebSocket, for as long as it stays open"
                                                   : question.method ? "request"
                                                                     : "connection");
  for (size_t i = 0; i < question.offers.size(); ++i)
    text += fmt::format("  {}  always: {}\n", i == 0 ? "a" : std::to_string(i + 1),
                        printable(question.offers[i].opens));
  return text + "  n  no";
}

std::optional<Choice> choice_in(std::string_view line, const QuestionInfo& question) {
  const std::string word = lower_case(trim(line));
  if (word == "o" || word == "once") return Choice{"once"};
  if (word == "n" || word == "no") return Choice{"no"};
  const size_t number = word == "a" || word == "always" ? 1 : parse_number<size_t>(word).value_or(0);
  if (number == 0 || number > question.offers.size()) return std::nullopt;
  return Choice{"always", question.offers[number - 1].rule};
}

bool has_input_within(Duration limit) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return ::poll(&input, 1, static_cast<int>(limit / 1ms)) > 0;
}

// Reads no further than the line, since the next one is for the next question. Returns nothing at the end.
std::optional<std::string> read_line() {
  std::string line;
  for (std::array<char, 1> byte{}; !line.ends_with('\n'); line += byte[0]) {
    if (read_some(STDIN_FILENO, byte, "read the answer") == 0)
      return line.empty() ? std::nullopt : std::optional(line);
  }
  return line;
}

class Watcher {
 public:
  Watcher(client::ApiClient& api, std::optional<std::string> sandbox_id)
      : api_(api), sandbox_id_(std::move(sandbox_id)) {}

  void run() {
    print_error("waiting for questions; Ctrl-C stops");
    for (;;) {
      const std::vector<QuestionInfo> open = open_questions();
      if (!open.empty()) {
        if (!ask(open.front())) return;
      } else if (has_sandbox_ended()) {
        return print_error("the sandbox has ended");
      } else {
        async::run(async::sleep(kPollInterval));
      }
    }
  }

 private:
  // Gateways hold their questions while the server restarts, so a lost connection is waited out.
  std::vector<QuestionInfo> open_questions() {
    for (bool has_warned = false;; has_warned = true) {
      std::optional<std::vector<QuestionInfo>> open;
      const auto error = client::block_on(async::attempt(async::with_timeout(
          15s, "the server", async::store_result(client::list_questions(api_, sandbox_id_), open))));
      if (!error) return async::take_result(open);
      if (!is_transient(*error)) error->rethrow();
      if (!has_warned) print_error(fmt::format("{}; trying again", error->what()));
      async::run(async::sleep(1s));
    }
  }

  static bool is_transient(const Error& error) {
    return error.code() != ErrorCode::unauthenticated && error.code() != ErrorCode::permission_denied &&
           error.code() != ErrorCode::not_found && error.code() != ErrorCode::invalid_argument;
  }

  bool has_sandbox_ended() {
    std::optional<client::SandboxInfo> sandbox;
    if (sandbox_id_)
      client::block_on(async::attempt(async::store_result(client::get_sandbox(api_, *sandbox_id_), sandbox)));
    return sandbox && sandbox->has_ended();
  }

  bool is_open(const QuestionInfo& question) {
    return std::ranges::any_of(open_questions(), [&](const QuestionInfo& each) {
      return each.id == question.id && each.sandbox_id == question.sandbox_id;
    });
  }

  // Returns false at the end of the input.
  bool ask(const QuestionInfo& question) {
    print_line(describe(question));
    std::fflush(stdout);
    if (::isatty(STDIN_FILENO) != 0) {
      // Nobody can have read the question yet, so what has been typed was meant for an earlier one.
      async::run(async::sleep(kPollInterval));
      ::tcflush(STDIN_FILENO, TCIFLUSH);
    }
    for (;;) {
      fmt::print(stderr, "Answer: ");
      while (!has_input_within(kPollInterval)) {
        if (is_open(question)) continue;
        report("\nThat question has been answered elsewhere, or its time has run out.");
        return true;
      }
      const auto line = read_line();
      if (!line) return false;
      if (const auto choice = choice_in(*line, question)) {
        send(question, *choice);
        return true;
      }
      print_error("type one of the keys above, and press Enter");
    }
  }

  void send(const QuestionInfo& question, const Choice& choice) {
    const auto error =
        client::block_on(async::attempt(client::answer_question(api_, question, choice.answer, choice.rule)));
    if (error && !is_transient(*error) && error->code() != ErrorCode::not_found) error->rethrow();
    if (error) return print_error(error->what());
    report(choice.rule               ? "Added the rule " + in_quotes(*choice.rule) + "."
           : choice.answer == "once" ? "Allowed once."
                                     : "Refused.");
  }

  static void report(const std::string& text) {
    print_line(text);
    std::fflush(stdout);
  }

  client::ApiClient& api_;
  std::optional<std::string> sandbox_id_;
};

}  // namespace

void add_watch_command(CommandLine& line) {
  auto& sandbox = line.make_options<std::string>();
  CLI::App& app = line.add_with_data_dir(line.root(), "watch",
                                         "Answer the questions of sandboxes that were started with --ask",
                                         [&](const ServerLocation& server) {
                                           client::ApiClient api = connect_to_server(server);
                                           std::optional<std::string> id;
                                           if (!sandbox.empty())
                                             id = client::block_on(client::resolve_sandbox(api, sandbox));
                                           Watcher(api, id).run();
                                           return 0;
                                         });
  add_sandbox_argument(app, sandbox)->required(false)->description("Only this sandbox. By default, all");
  add_examples(app, {"watch", "watch dev"});
}

}  // namespace airlock::cli
