#include "client/secrets.h"

#include "client/sandboxes.h"
#include "net/http/request_target.h"

namespace airlock::client {
namespace {

std::string secret_path(const std::string& name) { return "/v1/secrets/" + http::percent_encode(name); }

}  // namespace

SecretInfo SecretInfo::from(const json::value& document) {
  return {.name = text_at(document, "name"),
          .kind = text_at(document, "kind"),
          .version = number_at(document, "version"),
          .hosts = texts_at(document, "hosts"),
          .updated_at = text_at(document, "updated_at"),
          .document = document};
}

Task<SecretInfo> put_secret(ApiClient& api, std::string name, Secret value, std::vector<std::string> hosts,
                            std::string kind) {
  json::object request = {{"value", value.reveal()}};
  if (!kind.empty()) request["kind"] = kind;
  if (!hosts.empty()) request["hosts"] = json::value_from(hosts);
  co_return SecretInfo::from(co_await api.request("PUT", secret_path(name), std::move(request)));
}

Task<std::vector<SecretInfo>> list_secrets(ApiClient& api) {
  co_return parse_items<SecretInfo>(co_await api.list("/v1/secrets?"));
}

Task<> delete_secret(ApiClient& api, std::string name) { co_await api.request("DELETE", secret_path(name)); }

Task<> give_secrets(ApiClient& api, std::string sandbox_id, json::array grants) {
  json::object body;
  body["secrets"] = std::move(grants);
  co_await api.request("POST", sandbox_path(sandbox_id) + "/policy:give", std::move(body));
}

Task<> take_secrets(ApiClient& api, std::string sandbox_id, std::vector<std::string> names) {
  json::object body;
  body["names"] = json::value_from(names);
  co_await api.request("POST", sandbox_path(sandbox_id) + "/policy:take", std::move(body));
}

}  // namespace airlock::client
