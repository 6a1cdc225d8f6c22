// The volumes that a sandbox has mounted. Each is an NFS mount of one port of the host's relay.
#pragma once

#include "guest/call.h"

namespace airlock::guest {

using GivenVolumes = google::protobuf::RepeatedPtrField<VolumeMount>;

// Mounts those that a restored guest does not have already, and detaches any others. Even with none, it loads
// the NFS client.
void mount_volumes(const GivenVolumes& volumes);

// A guest that is restored from another sandbox's snapshot may have volumes that this sandbox was not given.
// Their open files fail from now on, where they would otherwise wait forever.
void detach_other_volumes(const GivenVolumes& volumes);

bool has_mounted_volumes();

}  // namespace airlock::guest
