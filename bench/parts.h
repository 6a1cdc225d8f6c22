// The parts of `airlock bench`. Each has servers of its own, and prints its own report.
#pragma once

#include "config/bench_options.h"
#include "config/data_dir.h"

namespace airlock::bench {

// A create with and without a pool, compared with containers, a long-running sandbox and the bare VMM.
void bench_start(const BenchOptions& options);

// Many creates: sustained, in a burst and by forking, and their effect on a busy sandbox.
void bench_load(const BenchOptions& options);

// The memory and CPU of an idle sandbox compared with the bare VMM, and request times with many sandboxes.
void bench_density(const BenchOptions& options);

// The time and the host's memory that Python, Node.js, a compiler and git take, compared with the bare VMM.
void bench_work(const BenchOptions& options);

// One sandbox's commands while another runs a fork bomb, floods the network, or fills its memory or disk.
void bench_neighbours(const BenchOptions& options);

// File transfers and command output, compared with raw TCP to the same guest.
void bench_streams(const BenchOptions& options);

// Putting in a workspace of many files, compared with tar over raw TCP.
void bench_workspace(const BenchOptions& options);

// Large files and a git clone on a volume, compared with the sandbox's own disk, and a create with a volume.
void bench_volumes(const BenchOptions& options);

// A gateway that terminates TLS and adds a credential, compared with nginx doing the same.
void bench_gateway(const BenchOptions& options);

// Suspend, wake and restoring a snapshot, on a filesystem with reflinks and on one without.
void bench_storage(const BenchOptions& options);

// Building, rebuilding and storing templates, and the first cell of a pooled code interpreter.
void bench_templates(const BenchOptions& options);

// On ext4: the space that templates share, a template's first create, a large pull, and many templates.
void bench_layers(const BenchOptions& options);

// A replica with simulated nodes, compared with pgbench doing the same writes.
void bench_cluster(const BenchOptions& options);

}  // namespace airlock::bench
