#include "command_line/command_line.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "command_line/server_commands.h"

namespace airlock {

void hide_passwords(std::span<char*> words) {
  for (char* word : words) {
    const std::string_view text = word;
    const size_t scheme = text.find("://");
    const size_t at = text.rfind('@');
    if (scheme != std::string_view::npos && at != std::string_view::npos && at > scheme)
      std::fill(word + scheme + 3, word + at, '*');
  }
}

CommandLine::CommandLine(std::span<char*> words)
    : words_(words),
      from_dashes_(takes_trailing_command() ? std::ranges::find(words, std::string_view("--")) : words.end(),
                   words.end()) {
  app_.require_subcommand(1);
  app_.failure_message([](const CLI::App* app, const CLI::Error& error) {
    return printable_lines(CLI::FailureMessage::simple(app, error));
  });
  app_.option_defaults()->always_capture_default();
  app_.footer("`airlock COMMAND --help` has each command's options, and examples.");
}

CLI::App& CommandLine::add(CLI::App& parent, const char* name, const char* help,
                           std::function<int()> action) {
  CLI::App& command = *parent.add_subcommand(name, help)->footer("");
  command.group(&parent == &app_ ? section_ : "Commands");
  return *command.callback([this, action = std::move(action)] {
    // The callback of a subcommand comes before that of its parent.
    if (!selected_action_) selected_action_ = action;
  });
}

CLI::App& CommandLine::add_with_data_dir(CLI::App& parent, const char* name, const char* help,
                                         Action action) {
  // Each command has its own copy, because CLI11 applies the environment variable to every command's option.
  auto& data_dir = make_options<std::string>() = kDefaultDataDir;
  auto& named = make_options<bool>();
  CLI::App& command = add(parent, name, help, [&data_dir, &named, action = std::move(action)] {
    return action({DataDir(data_dir), named});
  });
  CLI::Option* option = command.add_option("--data-dir", data_dir, "Where the server keeps its data")
                            ->envname("AIRLOCK_DATA_DIR")
                            ->type_name("DIR");
  // parse_order() lists only the options that were on the command line, and not those from the environment.
  option->each([&command, &named, option](const std::string& /*value*/) {
    named = std::ranges::count(command.parse_order(), option) > 0;
  });
  return command;
}

CLI::App& CommandLine::add_group(const char* name, const char* help) {
  return *app_.add_subcommand(name, help)->group(section_)->footer("")->require_subcommand(1);
}

Arguments CommandLine::trailing_words() const {
  Arguments command = app_.get_subcommand(words_[1])->remaining();
  if (!command.empty() && command[0].starts_with('-')) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("`airlock {}` has no option {}", words_[1], in_quotes(command[0])));
  }
  const auto rest = from_dashes_.subspan(command.empty() && !from_dashes_.empty() ? 1 : 0);
  command.insert(command.end(), rest.begin(), rest.end());
  for (const std::string& word : command) {
    if (valid_utf8(word) != word)
      throw Error(ErrorCode::invalid_argument, "the argument " + in_quotes(word) + " is not UTF-8");
  }
  return command;
}

Arguments CommandLine::trailing_command(std::string_view example) const {
  Arguments command = trailing_words();
  if (command.empty())
    throw Error(ErrorCode::invalid_argument, fmt::format("name a command, as in: airlock {}", example));
  return command;
}

bool CommandLine::takes_trailing_command() const {
  constexpr auto kCommands = std::to_array<std::string_view>({"run", "exec", "agent", "ssh"});
  return words_.size() > 1 && std::ranges::count(kCommands, words_[1]) > 0;
}

// As in Docker, so that a script can tell Airlock's failure from its command's.
int CommandLine::failure_status() const { return takes_trailing_command() ? 125 : 1; }

int CommandLine::dispatch() {
  if (words_.size() > 1 && words_[1][0] != '-' &&
      app_.get_subcommands([&](const CLI::App* each) { return each->check_name(words_[1]); }).empty()) {
    fmt::print(stderr, "airlock: there is no command {}; `airlock --help` lists them\n",
               in_quotes(words_[1]));
    return 2;
  }
  // The words that `airlock complete` receives are incomplete, so they bypass the parser.
  const bool completing = words_.size() > 1 && std::string_view(words_[1]) == "complete";
  try {
    app_.parse(completing ? 2 : static_cast<int>(from_dashes_.begin() - words_.begin()), words_.data());
  } catch (const CLI::ParseError& error) {
    return app_.exit(error) == 0 ? 0 : takes_trailing_command() ? failure_status() : 2;
  }
  return selected_action_();
}

}  // namespace airlock
