// Generates the paths of the OpenAPI document from the route table.
#include "api/v1/routes.h"
#include "api/v1/schemas.h"

namespace airlock::api::v1 {
namespace {

// `kind` is a schema's name or a media type.
json::object content_of(std::string_view kind) {
  const bool named = kind.find('/') == std::string_view::npos;
  json::object schema = {{"type", kind == "application/json" ? "object" : "string"}};
  if (kind.starts_with("application/") && kind != "application/json") schema["format"] = "binary";
  if (named || kind == "text/event-stream")
    schema = {{"$ref", fmt::format("#/components/schemas/{}", named ? kind : "Event")}};
  return {{named ? "application/json" : kind, json::object{{"schema", std::move(schema)}}}};
}

json::object response_of(std::string_view description, std::string_view kind) {
  const json::object request_id = {{"required", true}, {"schema", json::object{{"type", "string"}}}};
  json::object response = {{"description", description},
                           {"headers", json::object{{"X-Request-Id", request_id}}}};
  if (!kind.empty()) response["content"] = content_of(kind);
  return response;
}

json::object responses_of(const Route& route) {
  constexpr auto kErrorResponses = std::to_array<std::pair<const char*, const char*>>({
      {"400", "The request is not valid"},
      {"401", "There is no valid key or token"},
      {"403", "The key may not do this"},
      {"404", "The tenant has no such thing"},
      {"409", "It is in the wrong state, or the Idempotency-Key was used for another request"},
      {"412", "A disk is full"},
      {"413", "The request is too large"},
      {"429", "A quota or a limit is reached"},
      {"500", "The server failed"},
      {"503", "It cannot be done now"},
  });
  json::object success = response_of(route.summary, route.response);
  if (route.opens_session())
    success["content"].as_object()["text/event-stream"] = content_of("text/event-stream").begin()->value();
  json::object responses = {{std::to_string(route.status), std::move(success)}};
  if (route.name.starts_with("read_file")) {
    responses["206"] = response_of("The range", route.response);
    responses["416"] = response_of("The range is past the file's end", route.response);
  }
  for (const auto& [status, description] : kErrorResponses)
    responses[status] = response_of(description, route.auth == Auth::session ? "SessionError" : "Error");
  return responses;
}

json::array parameters_of(const Route& route) {
  json::array parameters;
  const auto add = [&](std::string_view name, std::string_view location) {
    if (name.empty()) return;
    parameters.push_back(
        openapi_source().at("components").at("parameters").at(fmt::format("{}.{}", location, name)));
  };
  for (const std::string_view segment : split(route.path, '/'))
    add(split_once(split_once(segment, '{').second, '}').first, "path");
  for (const std::string_view name : split(route.query, ' ')) add(name, "query");
  if (route.method != "GET") add("Idempotency-Key", "header");
  if (route.auth == Auth::session || route.opens_session() || route.response == "text/event-stream")
    add("Last-Event-ID", "header");
  return parameters;
}

json::object operation_of(const Route& route) {
  constexpr auto kAuthDescriptions = std::to_array<const char*>(
      {"It takes no key.", "It takes the session's token, or a key of its tenant.", "It takes a key.",
       "It takes an admin's key.", "It takes a key of the tenant `default`.",
       "It takes an admin's key of the tenant `default`."});
  std::string description = kAuthDescriptions.at(static_cast<size_t>(route.auth));
  if (route.access() == Access::write) description += " A read-only key is refused.";
  json::object operation = {{"operationId", route.name},
                            {"summary", route.summary},
                            {"description", description},
                            {"parameters", parameters_of(route)},
                            {"responses", responses_of(route)}};
  if (route.auth == Auth::none) operation["security"] = json::array();
  if (route.request.empty()) return operation;
  const bool required = route.takes_bytes() || !schemas().at(route.request).at("required").as_array().empty();
  operation["requestBody"] = {{"required", required}, {"content", content_of(route.request)}};
  return operation;
}

}  // namespace

json::object openapi_document() {
  json::object document = openapi_source();
  // Each operation lists its parameters in full.
  document["components"].as_object().erase("parameters");
  json::object paths;
  for (const Route& route : routes())
    paths.emplace(route.path, json::object()).first->value().as_object()[lower_case(route.method)] =
        operation_of(route);
  document["paths"] = std::move(paths);
  return document;
}

}  // namespace airlock::api::v1
