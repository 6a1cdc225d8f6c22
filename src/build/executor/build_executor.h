// Builds templates' disks. Images and steps are hostile, so all unpacking and running happens in a builder
// VM.
#pragma once

#include "build/layers/layer_store.h"
#include "build/registry/registry.h"
#include "node/local_node.h"

namespace airlock::build {

struct BuildResult {
  PinnedDisk disk;
  GuestProfile profile;
};

class BuildExecutor {
 public:
  BuildExecutor(node::LocalNode& node, node::Storage& storage, const egress::Settings& settings,
                const BuildOptions& options);

  ArchiveCache& blobs() { return archives_; }
  CachedArchive upload(const TenantId& tenant, std::string_view name) {
    return archives_.place(tenant, "upload", name);
  }

  // Reads an image's configuration from its registry, and downloads no layer.
  Task<GuestProfile> inspect_image(TenantId tenant, std::string reference, Logins logins);
  // The plan's policy must have its presets expanded. If this throws, the log says at which step.
  Task<BuildResult> build(TenantId tenant, Plan plan, Resources resources, Log& log);

 private:
  class Job;

  RegistryImage open_image(const TenantId& tenant, const std::string& text, const Logins& logins, Log& log);

  node::LocalNode& node_;
  node::Storage& storage_;
  RegistryMirrors mirrors_;
  Fetcher fetcher_;
  ArchiveCache archives_{storage_};
  StepCache steps_{storage_};
  LayerStore layers_{storage_};
  async::Semaphore builders_;
};

}  // namespace airlock::build
