#include "api/call.h"

#include "control/shown_ids.h"

namespace airlock::api {
namespace {

template <class Value>
const Value& established(const std::optional<Value>& value) {
  if (!value) throw Error(Fault::internal, "a route lacks its gate");
  return *value;
}

Task<> throw_on_departure(http::Exchange& exchange, Duration patience) {
  co_await exchange.departure();
  co_await async::sleep(patience);
  throw Error(Fault::disconnected, "the client has gone");
}

}  // namespace

void Call::admit(const store::Key& key) {
  key_ = key;
  use_.emplace(core.keys, key.id, [this] { exchange.cut(); });
  trace.tenant = core.tenants.get(key.tenant).name;
  trace.key = control::shown(key.id);
}

void Call::require_hosts_tenant() const {
  if (core.tenants.get(tenant()).name != control::kFirstTenant)
    throw Error(Fault::permission_denied,
                "this is about the whole server, and takes a key of the tenant 'default'");
}

Task<> Call::enter(SandboxId sandbox) {
  concerns(sandbox);
  // A waking must not be cancelled halfway.
  visit_.emplace(co_await async::shielded(sandboxes.visit(sandbox)));
  sandbox_ = std::move(sandbox);
}

const store::Key& Call::key() const { return established(key_); }

const SandboxId& Call::sandbox() const { return established(sandbox_); }

void Call::audit_as(std::string_view wording) {
  const auto [action, names] = split_once(wording, ' ');
  action_ = action;
  audited_names_.clear();
  for (const std::string_view name : split(names, ' ')) {
    if (name.starts_with('{')) {
      audit_detail(name.substr(1, name.size() - 2), json::string(valid_utf8(captures.back())));
    } else if (const auto value = target.parameter(std::string(name))) {
      audit_detail(name, json::string(valid_utf8(*value)));
    }
    audited_names_.push_back(name);
  }
}

void Call::audit_fields(const Fields& body) {
  for (const std::string_view name : audited_names_) {
    if (const json::value* value = body.find(name)) audit_detail(name, *value);
  }
}

void Call::audit_detail(std::string_view name, const json::value& value) {
  details_[name] = control::abridged(value);
}

void Call::audit_command(const guest::Start& start) {
  audit_detail("command", json::array(start.argv().begin(), start.argv().end()));
  if (!start.cwd().empty()) audit_detail("cwd", json::string(start.cwd()));
  if (!user().empty()) audit_detail("user", json::string(user()));
  if (start.has_terminal()) audit_detail("terminal", true);
}

void Call::audit_children(const std::vector<control::ForkResult>& results) {
  json::array& children = details_["children"].emplace_array();
  for (const control::ForkResult& result : results) {
    if (const auto* child = std::get_if<store::Sandbox>(&result))
      children.emplace_back(control::shown(child->id));
  }
}

void Call::concerns(const SandboxId& sandbox) {
  subject_ = sandbox;
  trace.sandbox = control::shown(sandbox);
}

void Call::audit_now(std::string_view error) {
  if (!key_ || action_.empty()) return;
  audited_ = true;
  core.services.audit.add({.tenant = key_->tenant,
                           .key = key_->id,
                           .sandbox = subject_,
                           .action = std::string(action_),
                           .details = control::without_api_keys(serialize(details_)),
                           .error = printable(control::without_api_keys(std::string(error)), 500),
                           .request = trace.request_id,
                           .tenant_name = trace.tenant,
                           .key_name = key_->name});
}

void Call::conclude(const std::optional<Error>& error) {
  if (error) trace.error = printable(control::without_api_keys(error->what()), 500);
  if (error && error->fault() == Fault::internal)
    spdlog::error("request {}: {}", trace.request_id, error->what());
  // A client that leaves a command running has not failed to run it.
  if (!audited_ || (error && error->fault() != Fault::disconnected)) audit_now(trace.error);
}

std::string Call::header(std::string_view name) const {
  return std::string(exchange.request().headers.find(name).value_or(""));
}

const char* Call::scheme() const {
  return exchange.scheme() == http::Scheme::https || header("X-Forwarded-Proto") == "https" ? "https"
                                                                                            : "http";
}

Task<> Call::reply(json::value body, unsigned status) {
  co_await exchange.respond({status, {{"Content-Type", "application/json"}}}, serialize(body));
}

http::Body Call::raw_body() const {
  return [this] { return exchange.read_upload(); };
}

Task<node::GuestCall> Call::call_guest(guest::Request request) {
  request.set_user(user());
  return sandboxes.call(sandbox(), std::move(request));
}

Task<guest::Reply> Call::ask_guest(guest::Request request, guest::Reply::KindCase answer) {
  node::GuestCall guest = co_await call_guest(std::move(request));
  co_return co_await while_client_waits(guest.expect(answer));
}

Task<> Call::feed_guest(guest::Request request, std::string bytes) {
  node::GuestCall guest = co_await call_guest(std::move(request));
  co_await guest.send_data(bytes);
  co_await guest.end_data();
  co_await guest.expect(guest::Reply::kDone);
}

Task<> Call::while_client_waits(Task<> work) {
  return async::race(std::move(work), throw_on_departure(exchange, patience));
}

}  // namespace airlock::api
