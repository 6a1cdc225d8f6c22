#include "api/e2b/access.h"

#include "api/tokens.h"
#include "crypto/base64.h"
#include "crypto/digest.h"

namespace airlock::api::e2b {
namespace {

std::optional<std::uint16_t> port_of(const Call& call) {
  if (!call.address || call.address->port.empty()) return kEnvdPort;
  const auto port = parse_number<std::uint16_t>(call.address->port);
  return port != 0 ? port : std::nullopt;
}

const std::string& addressed_id(const Call& call) {
  if (!call.address)
    throw Error(Fault::invalid_argument, "the request names no sandbox; send the header E2b-Sandbox-Id");
  return call.address->sandbox;
}

// Null unless it is alive.
const store::Sandbox* addressed_sandbox(const Call& call) {
  const auto id = SandboxId::parse(addressed_id(call));
  return id ? call.sandboxes.alive(*id) : nullptr;
}

const store::Sandbox* owner_of_token(const Core& core, std::string_view token) {
  return core.sandboxes.alive_where([&](const store::Sandbox& each) {
    return holder_of(token, each, Opens::processes_and_files, core.keys) != nullptr;
  });
}

// Null unless the header holds a token of the sandbox that is addressed.
const store::Sandbox* admit_by_token(Call& call, const char* header, Opens opens) {
  const store::Sandbox* sandbox = addressed_sandbox(call);
  const store::Key* key =
      sandbox != nullptr ? holder_of(call.header(header), *sandbox, opens, call.core.keys) : nullptr;
  if (key == nullptr) return nullptr;
  call.admit(*key);
  return sandbox;
}

const store::Sandbox& require_traffic_token(Call& call) {
  if (const store::Sandbox* sandbox = admit_by_token(call, "E2B-Traffic-Access-Token", Opens::ports))
    return *sandbox;
  require_running(call, addressed_id(call));
  throw Error(
      Fault::permission_denied,
      "the header E2B-Traffic-Access-Token is missing, or does not hold this sandbox's traffic token");
}

// A signed URL names neither sandbox nor key: they are those whose token made the signature. Both are null if
// there are none.
std::pair<const store::Sandbox*, const store::Key*> signer_of(const Core& core, std::string_view method,
                                                              const http::Target& target) {
  const auto parameter = [&](const char* name) { return target.parameter(name).value_or(""); };
  std::string signature = parameter("signature") + "=";
  // Some clients leave a "+" unescaped.
  std::ranges::replace(signature, ' ', '+');
  const store::Key* signer = nullptr;
  const store::Sandbox* sandbox = core.sandboxes.alive_where([&](const store::Sandbox& each) {
    for (const store::Key* key : core.keys.of(each.tenant)) {
      std::string text =
          fmt::format("{}:{}:{}:{}", parameter("path"), method == "GET" ? "read" : "write",
                      parameter("username"), token_for(each, key->id, Opens::processes_and_files));
      if (const auto expiry = target.parameter("signature_expiration")) text += ":" + *expiry;
      if (equal_in_constant_time(signature, "v1_" + base64_encode(sha256(text)))) signer = key;
    }
    return signer != nullptr;
  });
  return {sandbox, signer};
}

}  // namespace

std::optional<bool> keeps_unnamed_sandbox(const Core& core, const http::Request& request,
                                          const http::Target& target) {
  if (target.parameter("signature")) return signer_of(core, request.method, target).first != nullptr;
  if (const auto token = request.headers.find("X-Access-Token"))
    return owner_of_token(core, *token) != nullptr;
  return std::nullopt;
}

void address_by_token(Call& call) {
  if (call.address || call.header("X-Access-Token").empty()) return;
  const store::Sandbox* sandbox = owner_of_token(call.core, call.header("X-Access-Token"));
  call.address = {.sandbox = sandbox != nullptr ? sandbox->id.str() : "", .origin = ingress::Origin::airlock};
}

std::uint16_t addressed_port(const Call& call) {
  if (const auto port = port_of(call)) return *port;
  throw Error(Fault::invalid_argument, "the request's port must be a number from 1 to 65535");
}

bool is_for_interpreter(const Call& call) { return port_of(call) == kInterpreterPort; }

bool is_for_guest(const Call& call) {
  if (!is_for_interpreter(call)) return port_of(call) != kEnvdPort;
  const store::Sandbox* sandbox = addressed_sandbox(call);
  return sandbox != nullptr && !sandbox->profile.interpreter;
}

const store::Sandbox& require_running(const Call& call, const std::string& id) {
  const auto parsed = SandboxId::parse(id);
  const store::Sandbox* sandbox = parsed ? call.sandboxes.running(*parsed) : nullptr;
  if (sandbox == nullptr) throw Error(Fault::sandbox_gone, "the sandbox is not running");
  return *sandbox;
}

SandboxId check_access_token(Call& call) {
  if (const store::Sandbox* sandbox = admit_by_token(call, "X-Access-Token", Opens::processes_and_files))
    return sandbox->id;
  require_running(call, addressed_id(call));
  throw Error(Fault::unauthenticated, "the access token is missing, or is not this sandbox's");
}

Error no_interpreter() {
  return {Fault::invalid_argument,
          "this sandbox has no code interpreter; create one from the template code-interpreter-v1, or from a "
          "template that is built on it"};
}

bool holds_credential(const Call& call, const store::Sandbox& sandbox, std::string_view text) {
  if (control::holds_api_key(text) || holds_token(text, sandbox, call.core.keys)) return true;
  // Another sandbox's, from a client that has mixed two up.
  return !text.empty() && text == call.header("X-Access-Token") &&
         owner_of_token(call.core, call.header("X-Access-Token")) != nullptr;
}

SandboxId check_interpreter_token(Call& call) {
  const store::Sandbox* sandbox = addressed_sandbox(call);
  if (sandbox != nullptr && !sandbox->profile.interpreter) {
    check_access_token(call);
    throw no_interpreter();
  }
  return require_traffic_token(call).id;
}

const store::Sandbox& check_traffic(Call& call) {
  const store::Sandbox* sandbox = addressed_sandbox(call);
  return sandbox != nullptr && sandbox->ingress.is_public ? *sandbox : require_traffic_token(call);
}

SandboxId check_token_or_signature(Call& call) {
  if (!call.target.parameter("signature")) return check_access_token(call);
  const auto [sandbox, key] = signer_of(call.core, call.exchange.request().method, call.target);
  if (sandbox == nullptr) throw Error(Fault::unauthenticated, "invalid signature");
  call.admit(*key);
  if (const auto expiry = call.target.parameter("signature_expiration")) {
    const auto second = std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count();
    if (parse_number<std::int64_t>(*expiry).value_or(0) < second) {
      throw Error(Fault::unauthenticated, "signature is already expired");
    }
  }
  return sandbox->id;
}

}  // namespace airlock::api::e2b
