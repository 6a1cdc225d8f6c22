#include "build/registry/registry.h"

#include "base/files.h"
#include "build/registry/resumable_download.h"
#include "crypto/base64.h"
#include "crypto/digest.h"
#include "net/http/request_target.h"

namespace airlock::build {
namespace {

constexpr const char* kManifestTypes =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json";
constexpr size_t kMaxDocumentBytes = 4 * kMiB;

std::string root_for(const std::string& registry, const RegistryMirrors& mirrors) {
  if (const auto mirror = mirrors.find(registry); mirror != mirrors.end())
    return mirror->second.substr(0, mirror->second.find_last_not_of('/') + 1);
  if (registry == "docker.io") return "https://registry-1.docker.io";
  // Like Docker, use plain HTTP for a registry on localhost.
  const std::string_view host = split_once(registry, ':').first;
  return (host == "localhost" || host == "127.0.0.1" ? "http://" : "https://") + registry;
}

std::string basic_authorization(const Login& login) {
  return "Basic " + base64_encode(login.username + ":" + login.password.reveal());
}

// Describes a header such as "RateLimit-Limit: 100;w=21600", if there is one.
std::string pull_limit_in(const http::Response& response) {
  const auto [count, window] = split_once(response.headers.find("RateLimit-Limit").value_or(""), ';');
  const auto pulls = parse_number<unsigned>(count);
  const auto seconds = parse_number<unsigned>(split_once(window, '=').second);
  return pulls && seconds ? fmt::format(" ({} pulls in {:g} h)", *pulls, *seconds / 3600.0) : "";
}

}  // namespace

RegistryImage::RegistryImage(Context context, oci::Reference reference, std::optional<Login> login)
    : fetcher_(context.fetcher),
      cache_(context.cache),
      tenant_(std::move(context.tenant)),
      reference_(std::move(reference)),
      root_(root_for(reference_.registry, context.mirrors)),
      login_(std::move(login)),
      log_(context.log) {}

FetchRequest RegistryImage::token_request(const std::string& challenge) const {
  FetchRequest request{.url = parse_url(parameter_of(challenge, "realm")),
                       .max_document_bytes = kMaxDocumentBytes};
  if (request.url.scheme() == "http" && root_.starts_with("https"))
    throw Error(ErrorCode::invalid_argument, "the registry asks for a login over plain HTTP");
  const std::string service = parameter_of(challenge, "service");
  const std::string scope = "repository:" + reference_.repository + ":pull";
  if (login_ && login_->username == oci::kIdentityTokenUser) {
    request.method = "POST";
    request.headers.add("Content-Type", "application/x-www-form-urlencoded");
    request.body =
        fmt::format("grant_type=refresh_token&client_id=airlock&service={}&scope={}&refresh_token={}",
                    http::percent_encode(service), http::percent_encode(scope),
                    http::percent_encode(login_->password.reveal()));
    return request;
  }
  if (!service.empty()) request.url.params().append({"service", service});
  request.url.params().append({"scope", scope});
  if (login_) request.headers.add("Authorization", basic_authorization(*login_));
  return request;
}

Task<> RegistryImage::authorize(std::string challenge) {
  if (!lower_case(challenge).starts_with("bearer ") || challenge.size() > 2000) {
    authorization_ = Secret(login_ ? basic_authorization(*login_) : "");
    co_return;
  }
  const auto answer = co_await fetcher_.fetch(token_request(challenge), log_);
  const unsigned status = answer->head.status;
  if (status == 429 || status >= 500)
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("the token service of {} answered {}; try again later", reference_.registry, status));
  if (status != 200) co_return;
  const json::value body = parse_document(answer->document);
  const std::string token = text_at(body, text_at(body, "/token").empty() ? "/access_token" : "/token");
  if (printable(token, token.size()) != token)
    throw Error(ErrorCode::invalid_argument, "the registry's token is malformed");
  authorization_ = Secret("Bearer " + token);
}

FetchRequest RegistryImage::request_for(const std::string& path) const {
  return {parse_url(fmt::format("{}/v2/{}/{}", root_, reference_.repository, path)),
          {{"Accept", kManifestTypes}}};
}

Task<std::unique_ptr<Fetched>> RegistryImage::send(FetchRequest request) {
  const auto ask = [&] {
    request.headers.remove("Authorization");
    if (!authorization_.empty()) request.headers.add("Authorization", authorization_.reveal());
    return fetcher_.fetch(request, log_);
  };
  auto answer = co_await ask();
  // A challenge from a redirect's target is not the registry's, and is not sent the login.
  if (answer->head.status != 401 || answer->redirected) co_return answer;
  co_await authorize(std::string(answer->head.headers.find("WWW-Authenticate").value_or("")));
  co_return co_await ask();
}

Error RegistryImage::refusal_for(const Fetched& answer) const {
  if (answer.is_over_pull_limit) {
    return {ErrorCode::exhausted,
            fmt::format("{} has reached Docker Hub's pull limit{}; {}, try again later, or have the operator "
                        "set --registry-mirror",
                        login_ ? "your account" : "the server's address", pull_limit_in(answer.head),
                        login_ ? "upgrade the account" : "run `docker login` for a higher limit")};
  }
  const unsigned status = answer.head.status;
  const char* why = status == 404                    ? "it has no such image"
                    : status != 401 && status != 403 ? "it cannot serve the image now"
                    : login_                         ? "it refuses the login, or has no such image"
                                                     : "it requires a login, or has no such image";
  return {ErrorCode::invalid_argument, fmt::format("{} answered {}: {}", reference_.registry, status, why)};
}

// Returns nothing if the registry does not support HEAD, refuses it, or gives no digest. A GET then decides.
Task<std::optional<std::string>> RegistryImage::find_manifest_digest() {
  FetchRequest request = request_for("manifests/" + reference_.version);
  request.method = "HEAD";
  const auto answer = co_await send(std::move(request));
  const unsigned status = answer->head.status;
  // These statuses have been retried already.
  if (status == 429 || status == 503) throw refusal_for(*answer);
  if (status != 200) co_return std::nullopt;
  if (oci::is_image_digest(reference_.version)) co_return reference_.version;
  const std::string digest(answer->head.headers.find("Docker-Content-Digest").value_or(""));
  co_return oci::is_image_digest(digest) ? std::optional(digest) : std::nullopt;
}

// If the path ends with a digest, the content is verified.
Task<std::string> RegistryImage::get_document(std::string path) {
  FetchRequest request = request_for(path);
  request.max_document_bytes = kMaxDocumentBytes;
  const auto answer = co_await send(std::move(request));
  if (answer->head.status != 200) throw refusal_for(*answer);
  const std::string_view version = split_once(path, '/').second;
  if (oci::is_image_digest(version) && "sha256:" + digest_of(answer->document).str() != version)
    throw Error(ErrorCode::invalid_argument,
                fmt::format("what the registry sent for {} has a different digest", version));
  co_return std::move(answer->document);
}

Task<json::value> RegistryImage::get_by_digest(std::string kind, std::string digest) {
  const CachedArchive cached = cache_.place(tenant_, "document", digest);
  co_await cache_.ensure(cached, [&]() -> Task<> {
    const std::string text = co_await get_document(kind + "/" + digest);
    std::string_view unread = text;
    co_await cache_.put(cached, [&]() -> Task<std::string_view> { co_return std::exchange(unread, {}); });
  });
  co_return parse_document(co_await async::offload([&] { return read_file(cached.path); }));
}

Task<ImageDescription> RegistryImage::describe() {
  json::value manifest;
  if (const auto digest = co_await find_manifest_digest()) {
    manifest = co_await get_by_digest("manifests", *digest);
  } else {
    manifest = parse_document(co_await get_document("manifests/" + reference_.version));
  }
  if (const auto variant = variant_for_this_host(manifest))
    manifest = co_await get_by_digest("manifests", *variant);
  ImageDigests parts = parts_of_image(manifest);
  co_return ImageDescription{co_await get_by_digest("blobs", parts.config), std::move(parts.layers)};
}

Task<> RegistryImage::download(std::string layer, CachedArchive target) {
  // Each request starts at the registry, because a token or a redirect's signed URL may have expired.
  const auto request_layer = [&](http::Headers more) -> Task<std::unique_ptr<Fetched>> {
    FetchRequest request = request_for("blobs/" + layer);
    for (const auto& [name, value] : more) request.headers.add(name, value);
    auto answer = co_await send(std::move(request));
    const unsigned status = answer->head.status;
    if (status == 200 || (more.find("Range") && (status == 206 || status == 416))) co_return answer;
    throw refusal_for(*answer);
  };
  ResumableDownload body(request_layer, log_);
  std::uint64_t received = 0;
  const auto read = [&]() -> Task<std::string_view> {
    const std::string_view piece = co_await body.read();
    received += piece.size();
    co_return piece;
  };
  const auto report_progress = [&]() -> Task<> {
    for (std::uint64_t reported = 0;;) {
      co_await async::sleep(2s);
      if (std::exchange(reported, received / kMiB) < received / kMiB)
        log_.say(fmt::format("downloading {}: {} MiB", log_.label(), reported));
    }
  };
  co_await async::race(cache_.put(std::move(target), read, Digest::from(split_once(layer, ':').second)),
                       report_progress());
}

}  // namespace airlock::build
