// Who did what, and what each gateway decided. Adding a record never waits: records are written in batches,
// within a moment.
//
// Only age removes a record. Each source has limits of its own, so one that is noisy loses only its own
// records, and those are counted.
#pragma once

#include <boost/json.hpp>

#include "control/fleet.h"
#include "control/keys.h"
#include "control/metrics.h"
#include "control/tenants.h"
#include "store/audit_file.h"

namespace airlock::control {

namespace json = boost::json;

// The action of a record that tells of the end of an operation.
inline constexpr const char* kLifecycleAction = "lifecycle";

struct AuditOptions {
  // Zero keeps records for ever.
  unsigned days = 90;
  // Of one sandbox in an hour: so many that were allowed, and so many that were refused.
  std::uint32_t egress_limit = 100'000;
};

json::object to_json(const store::AuditRecord& record);

// A value that is long or deep, or that JSON cannot hold, becomes the start of its text.
json::value abridged(const json::value& value);

class Audit {
 public:
  Audit(store::AuditFile& file, const Tenants& tenants, const Keys& keys, Metrics& metrics,
        AuditOptions options)
      : file_(file), tenants_(tenants), keys_(keys), metrics_(metrics), options_(options) {}

  // From now on it writes, takes the gateways' decisions, and forgets what is old.
  void start(Fleet& fleet);

  void add(store::AuditRecord record);
  // As this server takes a sandbox in, which is before its first record, and as it lets go of one.
  void meet(const store::Sandbox& sandbox);
  void part_from(const store::Sandbox& sandbox);

  // On return all that was added before is on disk.
  Task<> flush();
  Task<std::vector<store::AuditRecord>> read(store::AuditQuery query);
  Task<std::int64_t> latest();
  // Waits until there are some.
  Task<std::vector<store::AuditRecord>> await(store::AuditQuery query);
  store::AuditFile& file() { return file_; }

 private:
  // A tenant, or one of its sandboxes.
  using Source = std::pair<TenantId, std::optional<SandboxId>>;
  enum class Lane : std::uint8_t { asked, allowed, refused };
  using Counts = std::map<std::pair<Source, Lane>, std::uint32_t>;

  void enqueue(store::AuditRecord record, Lane lane);
  void name_and_keep(store::AuditRecord record);
  void add_decision(const node::Decision& decision);
  void drop(const Source& source, std::uint64_t count);
  void report_drops();
  Task<> write_waiting();
  Task<> keep_writing();
  Task<> keep_taking(Fleet& fleet);
  Task<> keep_house();

  store::AuditFile& file_;
  const Tenants& tenants_;
  const Keys& keys_;
  Metrics& metrics_;
  AuditOptions options_;

  std::set<SandboxId> met_;
  std::vector<store::AuditSubject> subjects_;
  std::vector<store::AuditRecord> waiting_;
  Counts waiting_counts_;
  Counts this_hour_;
  std::map<Source, std::uint64_t> dropped_;
  std::uint64_t batches_ = 0;
  async::Mutex writing_;
  async::Condition added_;
  async::Condition written_;
};

}  // namespace airlock::control
