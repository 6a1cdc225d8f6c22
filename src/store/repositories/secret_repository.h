// Tenants' secrets. The caller encrypts and decrypts the values.
#pragma once

#include "store/repositories/repository.h"

namespace airlock::store {

class SecretRepository : public Repository {
 public:
  using Repository::Repository;

  Task<> put(StoredSecret record);
  // Returns false, and changes nothing, unless the stored value is still the record's.
  Task<bool> replace_value(StoredSecret record, std::string sealed_value);
  // An id is given with its prefix "sec_".
  Task<std::optional<StoredSecret>> find(TenantId tenant, std::string name_or_id);
  Task<std::optional<StoredSecret>> find_by_reference(TenantId tenant, std::string reference);
  Task<std::vector<StoredSecret>> list(TenantId tenant, std::string after_name, std::int64_t limit);
  Task<std::vector<SealedValue>> sealed_values(TenantId tenant);
  Task<> erase(TenantId tenant, SecretId id);

 private:
  Task<std::vector<StoredSecret>> select(std::string condition, std::vector<Value> values);
};

}  // namespace airlock::store
