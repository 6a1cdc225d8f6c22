// Builds of templates. A build is registered, receives its uploads, and is then started. Its tags move to it
// only after a guest has run from it, so a failed build leaves the previous version in use.
#pragma once

#include "build/layers/cache_manager.h"
#include "build/log.h"
#include "build/plan.h"
#include "build/template_export.h"
#include "control/templates/templates.h"

// Declared only, because build/builder.h would bring the node and the agent's protocol into the APIs.

namespace airlock::build {
class Builder;
struct BuildResult;
}  // namespace airlock::build

namespace airlock::control {

struct BuildRequest {
  // The name may include a tag.
  std::string name;
  std::vector<std::string> tags;
  // Zero for the server's default.
  Resources resources{0, 0, 0};
  // As in store::Build.
  std::uint32_t max_cpus = 0;
  std::uint32_t max_memory_mib = 0;
};

inline constexpr size_t kBuildLogPage = 1000;

struct BuildReport {
  store::Build build;
  std::vector<build::LogEntry> log;
};

struct UploadTicket {
  bool present;
  // Authorizes the upload for an hour, without an API key.
  std::string token;
};

class Builds {
 public:
  struct RunningBuild {
    store::Build build;
    build::Log log;
    // Set if it has failed.
    std::optional<ErrorCode> error;
    async::Condition ended;
    // It builds the built-in template of its name, with the default size and tag.
    bool is_built_in = false;

    Task<> wait() {
      co_await ended.until([this] { return build.status != store::BuildStatus::building; });
    }
  };

  // `max_captures` is how many new templates are tried in a guest at a time.
  Builds(Services& services, Templates& templates, Snapshots& snapshots, build::Builder& builder,
         const Sealer& sealer, size_t max_captures)
      : services_(services),
        templates_(templates),
        snapshots_(snapshots),
        builder_(builder),
        sealer_(sealer),
        captures_(max_captures) {}

  // Starts the task that erases old builds that have no tag.
  void start() { services_.tasks.spawn("erasing old builds", keep_erasing_old_builds()); }

  Task<store::Build> register_build(TenantId tenant, BuildRequest request);
  Task<UploadTicket> offer_upload(store::Key key, std::string template_id, std::string name);
  // Returns the id of the key that was given the token, and the upload's name.
  [[nodiscard]] std::pair<KeyId, std::string> open_upload_ticket(const std::string& token) const;
  Task<> accept_upload(TenantId tenant, std::string name, http::BodySource body);
  // Without a plan, builds the built-in template of the build's name. Returns once the build has started.
  Task<> begin(TenantId tenant, BuildId id, std::optional<build::Plan> plan);
  // What a stage that starts from this image inherits. As in a build, the reference may name a template.
  Task<GuestProfile> inspect_image(TenantId tenant, std::string reference, build::Logins logins);
  // A page of the log from `offset` on.
  Task<BuildReport> report(TenantId tenant, BuildId id, size_t offset, size_t limit = kBuildLogPage);
  // Newest first, from the build that follows `after`.
  Task<std::vector<store::Build>> list(const TenantId& tenant,
                                       const std::optional<std::pair<Time, BuildId>>& after,
                                       std::int64_t limit) {
    return database_.templates.list_tenants_builds(tenant, after, limit);
  }
  // This server's builds that have started and not ended. Some may be waiting for a builder VM.
  [[nodiscard]] size_t count_running() const;
  // One of those builds, or null.
  [[nodiscard]] std::shared_ptr<RunningBuild> find_running(const TenantId& tenant,
                                                           std::string_view name) const;
  Task<std::optional<BuildId>> find_latest(TenantId tenant, std::string name);
  // The last line of the log. Empty unless the build is running.
  Task<std::string> progress(TenantId tenant, BuildId id);

  Task<> export_to(TenantId tenant, std::string reference, build::Writer write);
  // If `name` is empty, the template keeps the name that it was exported with.
  Task<store::Build> import_from(TenantId tenant, std::string name, http::BodySource body);

  Task<bool> has_upload(TenantId tenant, std::string name);
  // These two cover all tenants. prune_storage() empties the caches, and returns the number of bytes freed.
  Task<std::vector<build::Usage>> storage_usage();
  Task<std::uint64_t> prune_storage();

 private:
  Task<> keep_saving_log(const RunningBuild& running);
  Task<> resolve_origins(const TenantId& tenant, build::Plan& plan);
  Task<> run(std::shared_ptr<RunningBuild> running, std::function<Task<build::BuildResult>()> make);
  Task<> keep_erasing_old_builds();

  Services& services_;
  store::Database& database_ = services_.database;
  Templates& templates_;
  Snapshots& snapshots_;
  build::Builder& builder_;
  const Sealer& sealer_;
  async::Semaphore captures_;
  std::map<BuildId, std::shared_ptr<RunningBuild>> running_;
};

}  // namespace airlock::control
