#include "control/egress/package_sources.h"

#include <set>

#include "node/guest/agent_call.h"
#include "policy/document.h"
#include "policy/rule_shorthand.h"

namespace airlock::control {
namespace {

constexpr size_t kMaxOutputBytes = size_t{64} * 1024;
constexpr const char* kPypi = "https://pypi.org/simple";

// Prints lines of "client URL". A client that the template lacks prints none.
constexpr const char* kScript = R"sh(
python3 - <<'PYTHON'
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("download").parse_args([])
for url in [options.index_url, *options.extra_index_urls]:
    print("pip", url)
    if url.rstrip("/") == PyPI.simple_url:
        print("pip https://" + PyPI.file_storage_domain)
PYTHON
echo "npm $(npm config get registry)"
apt-get indextargets --no-release-info --format 'apt $(REPO_URI)'
)sh";

// The rules allow only reads, so that nothing can be published. `npm install` also fetches advisories, by
// POST.
boost::json::array rules_from(std::string_view output) {
  std::set<std::string> rules;
  for (const std::string_view line : split(output, '\n')) {
    const auto [client, url] = split_once(trim(line), ' ');
    if (!url.starts_with("http://") && !url.starts_with("https://")) continue;
    const auto pieces = split(url, '/');
    const std::string origin = fmt::format("{}//{}", pieces[0], split(pieces.at(2), '@').back());
    // An image is as untrusted as a guest, so it cannot add a wildcard or an address range this way.
    if (!policy::Destination::parse(split(origin, '/').back(), 443)) continue;
    rules.insert("GET,HEAD " + origin);
    const std::string_view path = url.substr(std::min(url.find('/', pieces[0].size() + 2), url.size()));
    const std::string advisories =
        fmt::format("POST {}{}{}-/npm/v1/security/", origin, path, path.ends_with('/') ? "" : "/");
    if (client == "npm" && advisories.find_first_of("*?#", 5) == std::string::npos) rules.insert(advisories);
  }
  return boost::json::value_from(rules).as_array();
}

}  // namespace

void PackageSources::set_base(Digest disk, const Variables& mirrors) {
  Variables sources = mirrors;
  sources.insert({{"pip", kPypi},
                  {"npm", "https://registry.npmjs.org/"},
                  {"apt", "http://deb.debian.org/debian"},
                  {"apt-security", "http://deb.debian.org/debian-security"}});
  std::string lines;
  for (const auto& [client, url] : sources) lines += fmt::format("{} {}\n", client, url);
  if (const std::string& index = sources.at("pip"); index.substr(0, index.find_last_not_of('/') + 1) == kPypi)
    lines += "pip https://files.pythonhosted.org\n";
  base_disk_ = std::move(disk);
  base_rules_ = rules_from(lines);
}

Task<std::string> PackageSources::ask(node::Node& node, const SandboxId& probe, const VmId& vm) {
  guest::Request request;
  for (const char* word : {"/bin/sh", "-c", kScript}) request.mutable_start()->add_argv(word);
  node::AgentCall call = co_await node::AgentCall::begin(co_await node.open(probe, vm), request);
  std::string output;
  for (node::Frame frame;
       output.size() < kMaxOutputBytes && !(frame = co_await call.next()).is(guest::Reply::kExited);) {
    if (frame.kind == FrameKind::stdout_data) output += frame.bytes;
  }
  co_return output;
}

Task<boost::json::array> PackageSources::rules_for(node::VmConfig vm_config) {
  if (vm_config.disk == base_disk_ && vm_config.profile.env.empty()) co_return base_rules_;
  const Key key(vm_config.tenant, vm_config.disk, vm_config.profile.user, vm_config.profile.env);
  // Checked before the lock too, so that a known template never waits for another template's answer.
  if (known_.contains(key)) co_return known_.at(key);
  const auto lock = co_await probing_.lock();
  if (known_.contains(key)) co_return known_.at(key);

  node::Node& node = fleet_.node((co_await fleet_.choose({vm_config})).node);
  const SandboxId probe = SandboxId::random();
  const node::StartedVm started = co_await node.create({.id = probe, .vm_config = vm_config}, 1);
  std::optional<std::string> output;
  const auto error =
      co_await async::attempt(async::with_timeout(5min, "asking the template's package clients",
                                                  async::store_result(ask(node, probe, started.vm), output)));
  co_await node.reconcile({probe}, 1);
  if (error)
    throw Error(ErrorCode::internal, std::string("cannot learn what @packages stands for: ") + error->what());
  boost::json::array rules = rules_from(async::take_result(output));
  if (rules.empty())
    throw Error(ErrorCode::invalid_argument,
                "@packages stands for nothing here: the template names no pip, npm or apt source");
  co_return known_[key] = std::move(rules);
}

}  // namespace airlock::control
