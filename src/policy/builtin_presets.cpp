// docs/reference/egress-policy.md gives the source of each preset, and a test compares its tables with this
// one.
#include "policy/builtin_presets.h"

#include <algorithm>

#include "policy/presets.h"
#include "policy/rule_shorthand.h"

namespace airlock::policy {
namespace {

struct BuiltinPreset {
  std::string_view name;
  // A secret that names the preset goes to the hosts of these rules.
  std::vector<std::string_view> authenticated;
  // No secret goes to the hosts of these, so a host belongs in only one of the two lists.
  std::vector<std::string_view> anonymous;
};

const std::vector<BuiltinPreset>& builtin_preset_table() {
  static const std::vector<BuiltinPreset> kTable = {
      // Its rules are derived from each template's own package manager settings.
      {.name = "packages"},
      {.name = "go",
       .anonymous = {"GET,HEAD proxy.golang.org", "GET,HEAD sum.golang.org",
                     "GET,HEAD storage.googleapis.com/proxy-golang-org-prod"}},
      {.name = "cargo",
       .anonymous = {"GET,HEAD index.crates.io", "GET,HEAD static.crates.io",
                     "GET,HEAD crates.io/api/v1/crates"}},
      {.name = "maven", .anonymous = {"GET,HEAD repo.maven.apache.org", "GET,HEAD repo1.maven.org"}},
      {.name = "gradle",
       .anonymous = {"GET,HEAD plugins.gradle.org/m2", "GET,HEAD plugins-artifacts.gradle.org",
                     "GET,HEAD repo.maven.apache.org", "GET,HEAD services.gradle.org",
                     "GET,HEAD github.com/gradle/gradle-distributions/releases/download",
                     "GET,HEAD release-assets.githubusercontent.com"}},
      {.name = "rubygems", .anonymous = {"GET,HEAD rubygems.org", "GET,HEAD index.rubygems.org"}},
      {.name = "conda",
       .anonymous = {"GET,HEAD conda.anaconda.org", "GET,HEAD repo.anaconda.com",
                     "GET,HEAD binstar-cio-packages-prod.s3.amazonaws.com"}},
      {.name = "huggingface",
       .authenticated = {"GET,HEAD huggingface.co"},
       .anonymous = {"GET,HEAD *.xethub.hf.co", "GET,HEAD *.xethub-eu.hf.co", "GET,HEAD *.cdn.hf.co",
                     "GET,HEAD cdn-lfs.hf.co", "GET,HEAD cdn-lfs-us-1.hf.co", "GET,HEAD cdn-lfs-eu-1.hf.co",
                     "POST cas-server.xethub.hf.co/v1/reconstructions",
                     "POST cas-server.xethub-eu.hf.co/v1/reconstructions"}},

      // containerd asks for a token with POST when it has a login, and does not retry with GET after a 403.
      {.name = "dockerhub",
       .authenticated = {"GET,POST auth.docker.io/token"},
       .anonymous =
           {"GET,HEAD registry-1.docker.io", "GET,HEAD production.cloudflare.docker.com",
            "GET,HEAD production.cloudfront.docker.com",
            "GET,HEAD docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com"}},
      {.name = "ghcr",
       .authenticated = {"GET,HEAD ghcr.io", "POST ghcr.io/token"},
       .anonymous = {"GET,HEAD pkg-containers.githubusercontent.com"}},
      {.name = "gitlab-registry",
       .authenticated = {"GET,POST gitlab.com/jwt/auth"},
       .anonymous = {"GET,HEAD registry.gitlab.com", "GET,HEAD cdn.registry.gitlab-static.net"}},
      // Quay's tokens come from /v2/auth. A POST there would also cover uploads to a namespace named "auth".
      {.name = "quay",
       .authenticated = {"GET,HEAD quay.io"},
       .anonymous = {"GET,HEAD *.quay.io", "GET,HEAD quayio-production-s3.s3.amazonaws.com"}},
      {.name = "mcr", .anonymous = {"GET,HEAD mcr.microsoft.com", "GET,HEAD *.data.mcr.microsoft.com"}},

      {.name = "github",
       .authenticated = {"github.com", "api.github.com", "codeload.github.com", "uploads.github.com"},
       .anonymous = {"GET,HEAD *.githubusercontent.com"}},
      {.name = "gitlab", .authenticated = {"gitlab.com"}, .anonymous = {"GET,HEAD *.gitlab-static.net"}},

      {.name = "anthropic", .authenticated = {"api.anthropic.com"}},
      {.name = "cerebras", .authenticated = {"api.cerebras.ai"}},
      {.name = "cohere", .authenticated = {"api.cohere.com"}},
      {.name = "deepseek", .authenticated = {"api.deepseek.com"}},
      {.name = "fireworks", .authenticated = {"api.fireworks.ai"}},
      {.name = "gemini", .authenticated = {"generativelanguage.googleapis.com"}},
      {.name = "groq", .authenticated = {"api.groq.com"}},
      {.name = "mistral", .authenticated = {"api.mistral.ai", "api.eu.mistral.ai", "api.us.mistral.ai"}},
      {.name = "openai", .authenticated = {"api.openai.com"}},
      {.name = "openrouter", .authenticated = {"openrouter.ai/api"}},
      {.name = "perplexity", .authenticated = {"api.perplexity.ai"}},
      {.name = "together",
       .authenticated = {"api.together.ai", "api-inference.together.ai", "api.together.xyz"}},
      {.name = "xai", .authenticated = {"api.x.ai"}},
  };
  return kTable;
}

}  // namespace

Presets builtin_presets() {
  Presets presets;
  for (const BuiltinPreset& preset : builtin_preset_table()) {
    json::array& rules = presets[std::string(preset.name)];
    for (const std::string_view rule : preset.authenticated) rules.emplace_back(rule);
    for (const std::string_view rule : preset.anonymous) rules.emplace_back(rule);
  }
  return presets;
}

bool is_anonymous_host(std::string_view preset, std::string_view host) {
  const auto& table = builtin_preset_table();
  const auto found = std::ranges::find(table, preset, &BuiltinPreset::name);
  return found != table.end() && std::ranges::any_of(found->anonymous, [&](std::string_view rule) {
           return RuleShorthand::parse(rule).host == host;
         });
}

}  // namespace airlock::policy
