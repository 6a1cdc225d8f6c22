// A baseline: the VMM alone, with no jail, server or database. It runs only Airlock's own snapshot and
// command, in a network namespace that has nothing but its tap device.
#pragma once

#include "config/data_dir.h"
#include "node/vm/vm_files.h"
#include "vmm/vmm.h"

namespace airlock::bench {

// Both are measured from the start of the process: until the guest runs, and until its command's first
// output.
struct StartTimes {
  Duration created{};
  Duration first_output{};
};

class BareVmm {
 public:
  // Restores the same snapshot as the server on that data directory, which must have exactly one template.
  // `vmm` is "qemu" or "firecracker".
  BareVmm(const std::string& vmm, const DataDir& server, fs::path scratch);

  [[nodiscard]] const vmm::Traits& traits() const { return driver_->traits(); }

  // The VM runs until end() is called, or until run_isolated() returns.
  struct Running {
    pid_t pid;
    fs::path directory;
    StartTimes times;

    // Returns at the command's first output.
    [[nodiscard]] Task<> run(Arguments command) const;
    [[nodiscard]] Task<> end() const;
  };
  // Returns at the command's first output. `in_namespace` is called first, in the VM's network namespace.
  // Several VMs may run at once.
  [[nodiscard]] Task<Running> start(Arguments command, std::function<void()> in_namespace = [] {}) const;
  [[nodiscard]] Task<StartTimes> time_restore() const;

 private:
  struct Started {
    pid_t pid;
    Fd socket;
    std::chrono::steady_clock::time_point began;
  };
  [[nodiscard]] Started spawn(const fs::path& directory, const std::function<void()>& in_namespace) const;

  std::unique_ptr<vmm::Driver> driver_;
  fs::path program_;
  node::SnapshotFiles snapshot_;
  fs::path scratch_;
};

}  // namespace airlock::bench
