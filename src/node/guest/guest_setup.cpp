#include "node/guest/guest_setup.h"

#include <regex>

#include "base/guest_network.h"
#include "node/guest/guest_files.h"
#include "node/guest/guest_trust.h"

namespace airlock::node {
namespace {

// Only Debian's own addresses are replaced, so another distribution's sources stay as they are.
std::string with_apt_mirrors(const std::string& sources, const Variables& mirrors) {
  static const std::regex kDebian(R"(https?://(?:deb|security)\.debian\.org/debian(-security)?)");
  std::string result;
  auto rest = sources.cbegin();
  for (std::smatch match; std::regex_search(rest, sources.cend(), match, kDebian);
       rest = match.suffix().first) {
    const auto mirror = mirrors.find(match[1].matched ? "apt-security" : "apt");
    result += match.prefix().str() + (mirror != mirrors.end() ? mirror->second : match.str());
  }
  return result.append(rest, sources.cend());
}

Task<> write_settings(Vm& vm, const GuestSetup& setup, Variables own_env) {
  const Variables& mirrors = setup.mirrors;
  co_await remove_guest_file(vm, "/etc/resolv.conf");
  co_await write_guest_file(vm, "/etc/resolv.conf", fmt::format("nameserver {}\n", kHostEnd.address));
  co_await install_authorities(vm, setup.ca_pem, std::move(own_env));
  if (mirrors.contains("pip")) {
    const std::string& url = mirrors.at("pip");
    std::string config = "[global]\nindex-url = " + url + "\n";
    // pip ignores a plain HTTP index unless its host is marked as trusted.
    if (url.starts_with("http://")) config += fmt::format("trusted-host = {}\n", split(url, '/').at(2));
    co_await write_guest_file(vm, "/etc/xdg/pip/pip.conf", config);
  }
  if (mirrors.contains("npm"))
    co_await append_guest_file(vm, "/etc/npmrc", "registry=" + mirrors.at("npm") + "\n");
  if (mirrors.contains("apt") || mirrors.contains("apt-security")) {
    for (const char* path : {"/etc/apt/sources.list", "/etc/apt/sources.list.d/debian.sources"}) {
      const std::string sources = co_await read_guest_file(vm, path);
      if (!sources.empty()) co_await write_guest_file(vm, path, with_apt_mirrors(sources, mirrors));
    }
  }
}

}  // namespace

std::string GuestSetup::fingerprint() const {
  std::string text = ca_pem;
  for (const auto& [client, url] : mirrors) text += fmt::format("{}={}\n", client, url);
  return text;
}

Variables GuestSetup::environment() const {
  Variables env = trust_variables();
  if (mirrors.contains("pip")) env["UV_DEFAULT_INDEX"] = mirrors.at("pip");
  if (mirrors.contains("npm")) env["npm_config_registry"] = mirrors.at("npm");
  return env;
}

Task<> GuestSetup::apply(Vm& vm, Variables own_env) const {
  return async::with_timeout(90s, "setting up the guest", write_settings(vm, *this, std::move(own_env)));
}

}  // namespace airlock::node
