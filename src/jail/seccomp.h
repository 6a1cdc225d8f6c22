// Which system calls a process may make. Any other fails with ENOSYS.
#pragma once

#include <span>
#include <string>

namespace airlock::jail {

class SyscallFilter {
 public:
  // What QEMU needs to emulate. Once it has started it narrows this itself, giving up exec among others.
  static SyscallFilter for_qemu();
  // All but what neither Firecracker nor its jailer ever does. Firecracker's own filters are far narrower,
  // but only its musl builds have them.
  static SyscallFilter for_firecracker();
  // What a gateway needs once it is running. It can start no program, and open no local socket.
  static SyscallFilter for_gateway();

  // The caller must have forbidden itself new privileges.
  void enforce() const;

 private:
  explicit SyscallFilter(std::string program) : program_(std::move(program)) {}

  // Compiled once, since that takes longer than the rest of a jail.
  std::string program_;
};

}  // namespace airlock::jail
