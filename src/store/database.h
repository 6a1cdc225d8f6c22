// The records of the control plane, in SQLite or PostgreSQL, with one repository for each aggregate.
//
// The same SQL runs on both engines. Each call runs on a database thread, so the event loop never blocks.
//
// A call that changes records returns only when the change is on disk. If the call throws
// ErrorCode::unavailable, the change may or may not have been made; every change is safe to repeat.
//
// Every record has a tenant, and a call that takes a tenant finds only that tenant's records.
#pragma once

#include "store/repositories/async_operation_repository.h"
#include "store/repositories/egress_log_repository.h"
#include "store/repositories/event_outbox.h"
#include "store/repositories/event_repository.h"
#include "store/repositories/lineage_repository.h"
#include "store/repositories/ownership_repository.h"
#include "store/repositories/reencryption.h"
#include "store/repositories/reply_repository.h"
#include "store/repositories/sandbox_repository.h"
#include "store/repositories/secret_repository.h"
#include "store/repositories/setting_repository.h"
#include "store/repositories/signing_key_repository.h"
#include "store/repositories/snapshot_repository.h"
#include "store/repositories/template_repository.h"
#include "store/repositories/tenant_repository.h"
#include "store/repositories/volume_repository.h"
#include "store/repositories/webhook_repository.h"

namespace airlock::store {

class Database {
 public:
  // Opens and migrates the database, which blocks. A replica passes its id, which marks the rows that it
  // owns.
  explicit Database(std::string location, std::optional<ReplicaId> owner = {});

  Connections& connections() { return connections_; }
  // Sets the key for the variables of sandboxes and snapshots. Call this before reading any of those.
  void use_key(const Sealer& sealer) { cipher_.use_key(sealer); }

 private:
  ColumnCipher cipher_;
  Connections connections_;
  std::string owner_;
  Repository::Shared shared_{connections_, cipher_, owner_};

 public:
  SandboxRepository sandboxes{shared_};
  OwnershipRepository ownership{shared_};
  EventOutbox outbox{shared_};
  EventRepository events{shared_};
  WebhookRepository webhooks{shared_};
  SigningKeyRepository signing_keys{shared_};
  AsyncOperationRepository async_operations{shared_};
  ReplyRepository replies{shared_};
  TemplateRepository templates{shared_};
  SnapshotRepository snapshots{shared_};
  LineageRepository lineage{shared_};
  SecretRepository secrets{shared_};
  VolumeRepository volumes{shared_};
  EgressLogRepository egress_logs{shared_};
  TenantRepository tenants{shared_};
  SettingRepository settings{shared_};
  Reencryption reencryption{shared_};
};

}  // namespace airlock::store
