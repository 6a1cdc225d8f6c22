// The records that the control plane stores. Every record belongs to a tenant.
#pragma once

#include <array>
#include <boost/json.hpp>
#include <optional>
#include <set>
#include <vector>

#include "base/clock.h"
#include "base/guest_profile.h"
#include "base/id.h"
#include "base/resources.h"
#include "base/variables.h"
#include "base/volume_mount.h"
#include "store/event_records.h"

namespace airlock::store {

// An unset field means no limit.
struct Quota {
  std::optional<std::int64_t> sandboxes;
  std::optional<std::int64_t> memory_mib;
  std::optional<std::int64_t> storage_mib;
  std::optional<std::int64_t> creates_per_minute;
};

// The fields of a quota, with the names that they have in storage, in the API and on the command line.
inline constexpr auto kQuotaFields =
    std::to_array<std::pair<const char*, std::optional<std::int64_t> Quota::*>>(
        {{"sandboxes", &Quota::sandboxes},
         {"memory_mib", &Quota::memory_mib},
         {"storage_mib", &Quota::storage_mib},
         {"creates_per_minute", &Quota::creates_per_minute}});

struct Tenant {
  TenantId id;
  std::string name;
  Quota quota;
  Time created_at;
};

enum class Role : std::uint8_t { member, admin, read_only };

// In the order of Role. The database and the API both use these names.
inline constexpr auto kRoleNames = std::to_array<std::string_view>({"member", "admin", "read_only"});

inline std::string_view name_of(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

struct Key {
  TenantId tenant;
  KeyId id;
  Digest digest;
  std::string name;
  Role role = Role::member;
  // This is the key in the data directory, or in a cluster's credentials.
  bool is_bootstrap = false;
  Time created_at;
  std::optional<Time> expires_at;

  [[nodiscard]] bool has_expired() const { return expires_at && *expires_at <= now(); }
};

struct Tag {
  std::string tag;
  BuildId build;
  Time created_at;
};

struct Template {
  TenantId tenant;
  TemplateId id;
  std::string name;
  // The tenant's name.
  std::string team;
  Time created_at;
  std::int64_t builds = 0;
  // Any tenant can start sandboxes from a public template.
  bool is_public = false;
  std::vector<Tag> tags;
};

enum class BuildStatus : std::uint8_t { waiting, building, ready, error };

std::string_view name_of(BuildStatus status);

// One version of a template.
struct Build {
  TenantId tenant;
  BuildId id;
  TemplateId template_id;
  // The template's name, which is filled in on reading.
  std::string name;
  // The tags that the build gets when it is ready.
  std::vector<std::string> tags;
  BuildStatus status = BuildStatus::waiting;
  // Zero for the server's default.
  Resources resources;
  // Set once the build is ready.
  std::optional<Digest> disk;
  GuestProfile profile;
  std::string failure;
  std::string failed_step;
  Time created_at;
  // When it became ready or failed, which is filled in on reading.
  std::optional<Time> ended_at;
  // The most that a create may ask for. Zero for no limit.
  std::uint32_t max_cpus = 0;
  std::uint32_t max_memory_mib = 0;
};

// A paused sandbox is frozen in RAM. A suspended sandbox is in storage.
enum class State : std::uint8_t { creating, running, paused, suspended, deleting, deleted, failed };

std::string_view name_of(State state);
State state_named(std::string_view name);

// These are stored as numbers, so new ones go at the end.
enum class OnDeadline : std::uint8_t { remove, pause, suspend, suspend_disk };

// The lifetime of a sandbox that has no deadline.
inline constexpr std::chrono::seconds kEndless = std::chrono::days(36525);

// What happens to a sandbox automatically. A duration of zero means never.
struct LifecycleRules {
  using Seconds = std::chrono::seconds;

  // The lifetime that the sandbox was created with.
  Seconds lifetime{};
  OnDeadline on_deadline = OnDeadline::remove;
  bool wake_on_traffic = false;
  // These three count from the last use.
  Seconds pause_after{};
  Seconds suspend_after{};
  Seconds remove_after{};
  // How long a paused or suspended sandbox is kept.
  Seconds retention{};
  Seconds snapshot_every{};
  std::int64_t snapshots_kept = 0;
};

// How requests from outside reach the servers in a sandbox.
struct Ingress {
  // If false, a request needs the sandbox's traffic token.
  bool is_public = true;
  // Servers that listen only on loopback are reached too.
  bool loopback_too = true;
  // If set, the Host header that the servers see. "${PORT}" stands for the port.
  std::string masked_host;
  // The ports on which the servers speak HTTPS.
  std::set<std::uint16_t> tls_ports;
};

struct Sandbox {
  TenantId tenant;
  SandboxId id;
  NodeId node;
  TemplateId template_id;
  std::string template_name;
  // These two are copied from the template, which may change or be deleted.
  Digest disk;
  GuestProfile profile;
  // The name of the VMM that the sandbox runs under.
  std::string isolation;
  Resources resources;
  Variables metadata;
  Variables env;
  // The sandbox's access tokens are derived from this.
  std::string token_seed;
  Time started_at;
  Time expires_at;
  State state = State::creating;
  // Why the sandbox failed, or why it was suspended without a request.
  std::string failure;
  // The epoch of the latest operation.
  std::int64_t epoch = 0;
  // The egress policy, encrypted.
  std::string sealed_policy;
  LifecycleRules rules;
  Ingress ingress;
  // A sandbox has a VM while it is running or paused, and its own snapshot while it is suspended.
  std::optional<VmId> vm;
  std::optional<SnapshotId> snapshot;
  bool has_memory = false;
  // The time of last use, as of the latest operation.
  Time used_at;
  // When the sandbox last stopped running.
  Time stopped_at;
  // Non-zero if the host suspended the sandbox. It is then to be woken again, and to run for this long.
  std::chrono::seconds resume_ttl{};
  std::string name;
  // The keys of `metadata` whose values were given as a number or a boolean.
  std::set<std::string> non_string_metadata;
  std::optional<KeyId> created_by;
  Time created_at;
  Time updated_at;
  // If set, the sandbox runs only on nodes of that region.
  std::string region;
  // In a cluster, the snapshot that the sandbox returns from if its node is lost. While this is set,
  // `has_memory` describes it.
  std::optional<SnapshotId> fallback;
  // If non-zero, the node may hold a VM of this size that `vm` does not name.
  std::int64_t starting_mib = 0;
  // The sandbox is suspended because its VM ended by itself.
  bool crashed = false;
  VolumeMounts volumes;
  // A client has started or attached to a detached command, so the guest's own activity can count as use.
  bool runs_detached = false;
  // What the sandbox was created from, unless that was a template. At most one is set, and its record may be
  // gone.
  std::optional<SandboxId> forked_from;
  std::optional<SnapshotId> from_snapshot;

  [[nodiscard]] bool ended() const { return state >= State::deleting; }
};

// The sandbox's metadata, with each value in the JSON type that the client gave.
boost::json::object typed_metadata(const Sandbox& sandbox);

// A snapshot that a user asked for, or that a rule took. Snapshots with the same name share a template id,
// and differ by tag.
struct Snapshot {
  TenantId tenant;
  SnapshotId id;
  NodeId node;
  SandboxId sandbox;
  TemplateId template_id;
  // Empty for an unnamed snapshot.
  std::string name;
  std::string tag;
  bool rolling = false;
  bool has_memory = false;
  Digest disk;
  GuestProfile profile;
  Resources resources;
  Variables env;
  Time created_at;
  // The tenant's name, which is filled in on reading.
  std::string team;
  // The region of the snapshot's sandbox, and of any sandbox that is started from it.
  std::string region;
  // The part of the sandbox's metadata that describes its workspaces, which are on the disk.
  Variables metadata;
  // Filled in on reading. Empty if the sandbox has no name, or its record is gone.
  std::string sandbox_name;
};

// What a tenant's sandboxes count for against its quota.
struct QuotaUsage {
  std::int64_t sandboxes = 0;
  std::int64_t memory_mib = 0;
  std::int64_t creates_in_a_minute = 0;
};

// The results are newest first.
struct SnapshotQuery {
  std::optional<SnapshotId> id;
  std::optional<std::string> sandbox;
  // A name or a template id.
  std::optional<std::string> name;
  std::optional<std::string> tag;
  // Only snapshots that come after this one.
  std::optional<std::pair<Time, SnapshotId>> cursor;
  std::int64_t limit = 100;
};

struct Volume {
  TenantId tenant;
  VolumeId id;
  // A snapshot's name is VOLUME@TAG.
  std::string name;
  std::uint32_t size_mib = 0;
  Time created_at;
  // Empty unless it is pinned to a cluster's region.
  std::string region;

  [[nodiscard]] bool is_snapshot() const { return name.find('@') != std::string::npos; }
};

// The database stores these as numbers.
enum class SecretKind : std::uint8_t { text, aws, oauth2, github_app, google_service_account, external };

struct StoredSecret {
  TenantId tenant;
  SecretId id;
  std::string name;
  std::int64_t version = 0;
  std::string sealed_value;
  // If this is not empty, the value is sent to no other host.
  std::vector<std::string> hosts;
  Variables metadata;
  Time created_at;
  Time updated_at;
  // If set, policies can refer to the secret only by this, and not by its name.
  std::string random_reference;
  SecretKind kind = SecretKind::text;

  [[nodiscard]] const std::string& reference() const {
    return random_reference.empty() ? name : random_reference;
  }
};

// An encrypted value, with what is needed to name its encryption context.
struct SealedValue {
  enum class Kind : std::uint8_t {
    secret,
    policy,
    reply,
    env,
    token_seed,
    object_key,
    webhook_secret,
    signing_key
  };

  Kind kind;
  TenantId tenant;
  // The secret's name, or else the id of the row.
  std::string owner;
  std::string sealed;
};

// One change to a sandbox.
struct Operation {
  OperationId id;
  std::string kind;
  Time started_at;
  // Unset while the operation runs.
  std::optional<Time> ended_at;
  // Empty if the operation succeeded.
  std::string error;
  // What had gone wrong with the sandbox, if that is the reason for the operation.
  std::string cause;
  // The details of the lifecycle event that reports its change, as JSON. Empty if there is none.
  std::string event;
  // What the tenant's list of events and its webhooks are told of the change.
  std::optional<SandboxEvent> notification;
};

// A lifecycle event that has been committed, and may not be in the audit log yet.
struct PendingEvent {
  TenantId tenant;
  SandboxId sandbox;
  OperationId operation;
  std::string kind;
  std::optional<KeyId> sandbox_creator;
  std::string details;
  Time time;
};

// An operation that a client has requested, and whose result the client can poll.
struct AsyncOperation {
  TenantId tenant;
  OperationId id;
  SandboxId sandbox;
  std::string kind;
  // The state in which the operation leaves the sandbox.
  State goal;
  Time created_at;
  std::optional<Time> ended_at;
  // The API's error code, and the message. Both are empty unless the operation failed.
  std::string error_code;
  std::string error;
  // For a create that waits for its image: the build that pulls it.
  std::optional<BuildId> pull;
};

// The results are ordered by when each sandbox last started to run, and then by id.
struct SandboxQuery {
  std::vector<State> states = {State::running, State::paused, State::suspended};
  Variables metadata;
  // A name or an id.
  std::optional<std::string> from_template;
  std::optional<Time> started_after;
  // Only sandboxes that come after this one.
  std::optional<std::pair<Time, SandboxId>> cursor;
  bool oldest_first = false;
  std::int64_t limit = 100;
};

}  // namespace airlock::store
