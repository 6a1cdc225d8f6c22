// The stored audit log. It has its own connections, and with SQLite its own file, so that a flood of records
// never delays a sandbox's operation.
#pragma once

#include <map>

#include "store/connections.h"
#include "store/records.h"

namespace airlock::store {

struct AuditRecord {
  TenantId tenant;
  std::optional<KeyId> key;
  std::optional<SandboxId> sandbox;
  std::string action;
  // A JSON object.
  std::string details = "{}";
  // Empty unless the action failed or was refused.
  std::string error;
  std::string request;
  // The names are copies, since a tenant or a key may go before its records do.
  std::string tenant_name;
  std::string key_name;
  Time time;
  // These two are filled in on reading. The sandbox's metadata is a JSON object, or empty.
  std::int64_t sequence = 0;
  std::string metadata;
  // Set for a lifecycle event. The log stores only one record for each operation.
  std::optional<OperationId> operation;
};

inline constexpr unsigned kDefaultAuditDays = 90;

// An estimate that includes the rest of the row and its indexes.
inline std::int64_t stored_size(const AuditRecord& record) {
  return std::ssize(record.details) + std::ssize(record.error) + std::ssize(record.request) + 300;
}

// What all of a sandbox's records have in common.
struct AuditSubject {
  TenantId tenant;
  SandboxId id;
  std::string metadata;
  bool ended = false;
};

struct AuditQuery {
  std::optional<TenantId> tenant;
  std::optional<SandboxId> sandbox;
  std::optional<std::string> action;
  std::int64_t after = 0;
  std::int64_t limit = 100;
  // Like `after`, a sequence that is itself left out.
  std::int64_t before = INT64_MAX;
  bool newest_first = false;
};

// The rows of one batch, without the tenants' totals.
std::vector<Statement> statements_to_append(const std::vector<AuditSubject>& subjects,
                                            const std::vector<AuditRecord>& records);

class AuditLog {
 public:
  // Opens and migrates the log, which blocks.
  explicit AuditLog(std::string location);

  Task<> append(const std::vector<AuditSubject>& subjects, const std::vector<AuditRecord>& records);
  // Returns fewer records than the limit once they add up to some megabytes.
  Task<std::vector<AuditRecord>> read(AuditQuery query);
  // Whether other replicas write to the log too.
  [[nodiscard]] bool is_shared() const { return connections_.engine() == Engine::postgres; }
  Task<std::int64_t> last_sequence();
  // Those of the operations that have a record.
  Task<std::set<OperationId>> recorded(std::set<OperationId> operations);
  // The size of each tenant's records.
  Task<std::map<TenantId, std::int64_t>> bytes_by_tenant();

  // The period is stored with the log, and is kDefaultAuditDays until one is set. Zero keeps records for
  // ever.
  Task<> set_retention(unsigned days);
  // Records of format 1, which stored no period, stay until one is set.
  Task<bool> has_records_without_retention();
  Task<> erase_expired();

  // How far the records have been sent to that destination.
  Task<std::int64_t> exported(std::string destination);
  Task<> set_exported(std::string destination, std::int64_t sequence);

 private:
  Task<std::int64_t> number(std::string query, std::vector<Value> values);

  Task<std::optional<std::int64_t>> find_setting(std::string name);

  Connections connections_;
};

}  // namespace airlock::store
