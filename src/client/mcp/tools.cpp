#include "client/mcp/tools.h"

namespace airlock::client::mcp {
namespace {

Task<ToolResult> snapshot_tool(ToolCall call) {
  const std::string taken = co_await call.session.snapshot(call.sandbox());
  co_return ToolResult{fmt::format("Saved {} as {}.", call.sandbox(), taken)};
}

Task<ToolResult> rollback_tool(ToolCall call) {
  const std::string snapshot = call.arguments.required_text("snapshot");
  co_await call.session.roll_back(call.sandbox(), snapshot);
  co_return ToolResult{fmt::format("{} is as it was in {}.", call.sandbox(), snapshot)};
}

Task<ToolResult> fork_tool(ToolCall call) {
  const std::string child = co_await call.session.fork(call.sandbox());
  co_return ToolResult{
      fmt::format("Forked {} as {}. Give that as `sandbox` to work in it.", call.sandbox(), child)};
}

Task<ToolResult> create_sandbox_tool(ToolCall call) {
  const std::string name = co_await call.session.create();
  co_return ToolResult{fmt::format("Created {}. Give that as `sandbox` in each call to work in it.", name)};
}

Task<ToolResult> discard_tool(ToolCall call) {
  const std::string name = call.arguments.required_text("name");
  co_await call.session.discard(name);
  co_return ToolResult{fmt::format("Discarded {}.", name)};
}

enum class Presence : bool { optional, required };

struct Parameter {
  const char* name;
  const char* type;
  const char* description;
  Presence presence = Presence::optional;
  std::vector<std::string_view> choices;
};

struct Tool {
  const char* name;
  Task<ToolResult> (*handler)(ToolCall);
  const char* description;
  std::vector<Parameter> parameters;
  bool read_only = false;
};

std::vector<Tool> tool_table() {
  const Parameter sandbox{"sandbox", "string",
                          "main by default, or a name that create_sandbox or fork returned"};
  const Parameter cwd{"cwd", "string", "The directory to run in"};
  const Parameter timeout{"timeout_seconds", "integer",
                          "Seconds until the process is killed. 60 by default, and at most 3600"};
  const Parameter path{"path", "string", "A relative path starts in the directory where commands start",
                       Presence::required};
  const Parameter encoding{"encoding", "string", "utf-8 by default", Presence::optional, {"utf-8", "base64"}};
  return {
      {"run_command",
       run_command_tool,
       "Run a shell command in the sandbox, and get its output and exit status. Files and background "
       "processes last "
       "from call to call; the shell's variables and directory do not.",
       {{"command", "string", "Run by bash, or by sh if the sandbox has no bash", Presence::required},
        cwd,
        timeout,
        sandbox}},
      {"run_code",
       run_code_tool,
       "Run a program in the sandbox, and get what it prints. Each call is a new process, so keep state in "
       "files.",
       {{"code", "string", "The program's text", Presence::required},
        {"language", "string", "python by default", Presence::optional, {"python", "javascript", "bash"}},
        cwd,
        timeout,
        sandbox}},
      {"read_file",
       read_file_tool,
       "Read a file in the sandbox. A long file is returned in parts.",
       {path, {"offset", "integer", "The byte to start at"}, encoding, sandbox},
       true},
      {"write_file",
       write_file_tool,
       "Write a file in the sandbox, replacing any existing file. Missing directories are created.",
       {path,
        {"content", "string", "The complete content of the file", Presence::required},
        encoding,
        sandbox}},
      {"snapshot",
       snapshot_tool,
       "Save the sandbox's files, memory and running processes, to roll back to later.",
       {sandbox}},
      {"rollback",
       rollback_tool,
       "Put the sandbox back as it was in a snapshot. All that has changed since is lost, including what "
       "other callers did in that sandbox.",
       {{"snapshot", "string", "A name that the snapshot tool returned", Presence::required}, sandbox}},
      {"fork",
       fork_tool,
       "Copy the running sandbox, processes included, to try something without affecting it.",
       {sandbox}},
      {"create_sandbox",
       create_sandbox_tool,
       "Start a fresh sandbox that no other caller uses. Every conversation and subagent on this connection "
       "shares main, so call this first if others may be working at the same time.",
       {}},
      {"discard",
       discard_tool,
       "Permanently delete a snapshot, or any sandbox but main.",
       {{"name", "string", "Such as sandbox-1, fork-1 or snapshot-1", Presence::required}}},
  };
}

json::object tool_schema(const Tool& tool) {
  json::object properties;
  json::array required;
  for (const Parameter& each : tool.parameters) {
    json::object schema = {{"type", each.type}, {"description", each.description}};
    if (!each.choices.empty()) schema["enum"] = json::value_from(each.choices);
    properties[each.name] = std::move(schema);
    if (each.presence == Presence::required) required.emplace_back(each.name);
  }
  return {{"name", tool.name},
          {"description", tool.description},
          {"inputSchema", json::object{{"type", "object"},
                                       {"properties", properties},
                                       {"required", required},
                                       {"additionalProperties", false}}},
          {"annotations", json::object{{"readOnlyHint", tool.read_only}}}};
}

void check_arguments(const Tool& tool, const JsonFields& arguments) {
  for (const std::string& name : arguments.names()) {
    const auto found =
        std::ranges::find_if(tool.parameters, [&](const Parameter& each) { return name == each.name; });
    if (found == tool.parameters.end())
      arguments.refuse(name, fmt::format("is not an argument of {}", tool.name));
  }
  for (const Parameter& each : tool.parameters) {
    if (each.presence == Presence::required && arguments.find(each.name) == nullptr)
      arguments.refuse(each.name, "is required");
    const auto chosen = each.choices.empty() ? std::nullopt : arguments.text(each.name);
    if (chosen && std::ranges::count(each.choices, *chosen) == 0)
      arguments.refuse(each.name, fmt::format("must be one of: {}", fmt::join(each.choices, ", ")));
  }
}

Task<ToolResult> run_tool(Tool tool, ToolCall call) {
  check_arguments(tool, call.arguments);
  std::optional<ToolResult> result;
  const auto error = co_await async::attempt(async::store_result(tool.handler(call), result));
  if (!error) co_return async::take_result(result);
  const std::string notice = co_await call.session.forget_if_ended(call.sandbox());
  co_return ToolResult{notice.empty() ? error->what() : fmt::format("{}\n{}", error->what(), notice), true};
}

std::string instructions_for(const SandboxOptions& options) {
  return fmt::format(
      "These tools work in a Linux virtual machine, apart from the user's own computer. It reaches only the "
      "hosts "
      "that the user allowed, and only the user can change that. All callers share the sandbox main; "
      "create_sandbox gives you your own.{}{}{}",
      !options.has_workspace() ? ""
                               : " Commands start in a copy of the user's repository. The user "
                                 "takes the changes in main as a patch.",
      options.is_kept() ? "" : " It is deleted when this session ends.",
      options.volumes.empty() ? ""
                              : fmt::format(" Every sandbox shares these volumes, given as NAME:PATH. Their "
                                            "files are kept, and no rollback undoes a change to them: {}.",
                                            valid_utf8(fmt::to_string(fmt::join(options.volumes, ", ")))));
}

}  // namespace

ToolSet make_tool_set(McpSession& session) {
  ToolSet tool_set{.instructions = instructions_for(session.options())};
  std::map<std::string, Tool> tools;
  for (const Tool& tool : tool_table()) {
    tool_set.tools.emplace_back(tool_schema(tool));
    tools.emplace(tool.name, tool);
  }
  tool_set.call = [&session, tools = std::move(tools)](const std::string& name, JsonFields arguments) {
    return run_tool(tools.at(name), {session, std::move(arguments)});
  };
  return tool_set;
}

}  // namespace airlock::client::mcp
