#include "client/new_sandbox/sandbox_creator.h"

#include "base/text.h"
#include "client/progress.h"
#include "client/template_build/template_build.h"
#include "client/templates.h"
#include "client/volumes.h"
#include "client/workspace/workspace.h"
#include "oci/image_config.h"

namespace airlock::client {
namespace {

constexpr const char* kLeaseDuration = "5m";

void require_valid_sandbox_name(const std::string& name) {
  // In `airlock cp`, a colon ends the sandbox's name.
  if (printable(name) != name || name.find_first_of(":/") != std::string::npos || name.starts_with('-') ||
      name.starts_with("sbx_")) {
    throw Error(ErrorCode::invalid_argument, in_quotes(name) +
                                                 " cannot be a name: a name has no colon, slash or control "
                                                 "character, and does not start with - or sbx_");
  }
}

}  // namespace

SandboxSpec::SandboxSpec(SandboxOptions user_options) : options(std::move(user_options)) {
  require_valid_sandbox_name(options.name);
  if (!options.workspace.included.empty() && !options.has_workspace())
    throw Error(ErrorCode::invalid_argument, "--include requires --workspace");
  policy = options.policy.document();
  env = options.env.variables();
  for (const std::string& mount : options.volumes) volumes.push_back(parse_volume_mount(mount));
  if (!options.timeout.empty() && !parse_duration(options.timeout))
    throw Error(ErrorCode::invalid_argument,
                "--timeout takes a time such as 30m or 7d, not " + in_quotes(options.timeout));
}

SandboxCreator::SandboxCreator(const SandboxSpec& spec, Reporter& reporter)
    : spec_(spec), reporter_(reporter), checkouts_(check_out_all(spec.options.workspace, reporter)) {}

Task<> SandboxCreator::prepare(ApiClient& api) {
  const SandboxOptions& options = spec_.options;
  request_ = {
      {"template", valid_utf8(options.template_or_base())},
      {"resources", options.size.to_json()},
      {"policy", spec_.policy},
      {"env", json::value_from(spec_.env)},
      {"auto_lifecycle",
       json::parse(R"({"stages": [{"at": "6h", "action": "suspend"}], "wake": {"on": ["access"]}})")}};
  if (!options.name.empty()) {
    co_await require_unused_name(api, options.name);
    request_["name"] = options.name;
  }
  if (spec_.asks())
    reporter_.notice(
        "traffic that no rule covers will wait for your answer, in `airlock watch` or the dashboard");
  if (!spec_.volumes.empty()) request_["volumes"] = spec_.volumes;
  if (!options.image.empty())
    request_["template"] = co_await template_for_image(api, options.image, false, reporter_);
  if (!options.timeout.empty()) request_["timeout"] = options.timeout;
  if (!checkouts_.empty() || !options.is_kept()) request_["timeout"] = kLeaseDuration;
  json::object metadata = workspace_metadata(checkouts_);
  for (const auto& [name, value] : options.metadata) metadata[name] = value;
  if (!metadata.empty()) request_["metadata"] = std::move(metadata);
}

Task<Arguments> SandboxCreator::default_command(ApiClient& api) {
  const SandboxOptions& options = spec_.options;
  const std::string name = options.image.empty()
                               ? options.template_or_base()
                               : co_await template_for_image(api, options.image, true, reporter_);
  const auto found = co_await find_template(api, name);
  Arguments command;
  if (found) command = oci::default_command(found->image_config.value_or(json::object()));
  if (!command.empty()) co_return command;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{} {}; name a command, as in: airlock run -- uname -a",
                          in_quotes(options.image.empty() ? name : options.image),
                          found ? "has no ENTRYPOINT or CMD" : "is not a template"));
}

Task<> SandboxCreator::create(ApiClient& api) {
  // Shielded, because Ctrl-C would otherwise leave a sandbox whose id the client never learns.
  co_await async::shielded(send_request(api));
  if (!checkouts_.empty()) {
    co_await async::race(upload_workspaces(api, id_, checkouts_, reporter_), keep_renewing_lease(api, id_));
    checkouts_.clear();
    const std::string& timeout = spec_.options.timeout;
    co_await set_sandbox_timeout(api, id_, timeout.empty() ? std::nullopt : std::optional(timeout));
  }
  ready_ = true;
}

Task<ProcessInfo> SandboxCreator::create_with_detached(ApiClient& api, ProcessOptions command) {
  std::optional<ProcessInfo> process;
  const auto start = [&]() -> Task<> {
    co_await create(api);
    if (spec_.options.has_workspace())
      command.directory = co_await directory_in_workspace(api, id_, command.directory);
    process = co_await start_detached(api, id_, command.to_json());
  };
  if (const auto error = co_await async::attempt(start())) {
    ready_ = false;
    co_await clean_up(api);
    error->rethrow();
  }
  co_return async::take_result(process);
}

Task<> SandboxCreator::clean_up(ApiClient& api) {
  checkouts_.clear();
  if (!id_.empty() && !is_kept()) co_await async::attempt(delete_sandbox(api, id_));
}

Task<> SandboxCreator::send_request(ApiClient& api) {
  Progress progress(reporter_, "starting a sandbox");
  id_ = co_await progress.during(create_sandbox(api, request_));
}

Task<> renew_lease(ApiClient& api, std::string sandbox_id) {
  co_await async::attempt(set_sandbox_timeout(api, std::move(sandbox_id), kLeaseDuration));
}

Task<> keep_renewing_lease(ApiClient& api, std::string sandbox_id) {
  for (;;) {
    co_await async::sleep(kLeaseRenewalInterval);
    co_await renew_lease(api, sandbox_id);
  }
}

}  // namespace airlock::client
