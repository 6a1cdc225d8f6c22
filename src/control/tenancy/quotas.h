// Enforces the limits that the operator sets for each tenant. A quota only refuses or delays what would add
// load. Nothing is ever stopped or deleted because of one.
#pragma once

#include <deque>

#include "control/events/metrics.h"
#include "control/tenancy/tenants.h"

namespace airlock::control {

class Quotas {
 public:
  // The bytes of an upload in progress. They count as stored while this exists.
  class UploadReservation {
   public:
    UploadReservation(std::uint64_t& tenants_total, std::optional<std::uint64_t> room, Metrics& metrics)
        : total_(tenants_total), room_(room), metrics_(metrics) {}
    UploadReservation(const UploadReservation&) = delete;
    UploadReservation& operator=(const UploadReservation&) = delete;
    ~UploadReservation() { total_ -= bytes_; }

    // Throws once the tenant's uploads exceed its remaining storage.
    void add(size_t bytes);

   private:
    std::uint64_t& total_;
    std::optional<std::uint64_t> room_;
    Metrics& metrics_;
    std::uint64_t bytes_ = 0;
  };

  Quotas(const Tenants& tenants, store::Database& database, Fleet& fleet, Metrics& metrics)
      : tenants_(tenants), database_(database), fleet_(fleet), metrics_(metrics) {}

  // These throw ErrorCode::over_quota. The first two are for a sandbox that is about to get a VM. check_for()
  // returns the check to run in the transaction that records the start, or an empty function if no quota
  // applies.
  Task<> require_room(const store::Sandbox& sandbox);
  [[nodiscard]] std::function<void(const store::QuotaUsage&)> check_for(const store::Sandbox& sandbox) const;
  // Call this before anything that stores more.
  Task<> require_storage(TenantId tenant, std::int64_t more_mib = 0);
  Task<std::shared_ptr<UploadReservation>> reserve_upload(TenantId tenant);

  [[nodiscard]] std::optional<std::int64_t> storage_limit_mib(const TenantId& tenant) const;
  Task<std::int64_t> storage_mib(TenantId tenant);
  // Keeps telling the fleet how much of each storage quota is left for the tenant's running sandboxes.
  Task<> keep_limiting_storage();

 private:
  Task<node::TenantBytes> vm_limits(node::TenantBytes known);

  const Tenants& tenants_;
  store::Database& database_;
  Fleet& fleet_;
  Metrics& metrics_;
  std::map<TenantId, std::uint64_t> upload_bytes_;
};

}  // namespace airlock::control
