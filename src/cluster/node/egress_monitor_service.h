// A node's end of the calls that RemoteEgressMonitor makes.
#pragma once

#include "node/egress/egress_monitor.h"
#include "proto/cluster.pb.h"

namespace airlock::cluster {

Task<wire::Reply> serve_egress_monitor_call(node::EgressMonitor& monitor, const wire::Call& call);

}  // namespace airlock::cluster
