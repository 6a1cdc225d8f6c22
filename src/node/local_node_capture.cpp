// LocalNode::capture() and its steps, in the order in which they run.
#include "base/failpoint.h"
#include "node/local_node.h"

namespace airlock::node {
namespace {

void require_disks(const fs::path& vm_directory) {
  if (!fs::exists(vm_directory / vmm::file::kDisk) || !fs::exists(vm_directory / vmm::file::kTemplateDisk))
    throw Error(ErrorCode::sandbox_gone, "the sandbox's disk is missing");
}

}  // namespace

Task<> LocalNode::capture(SandboxId id, CaptureSpec spec, Epoch epoch) {
  const SandboxVm& first = advance_epoch(id, epoch);
  const SandboxVm* named = spec.vm ? find_vm(id, *spec.vm) : &first;
  if (named == nullptr) throw not_on_this_node(id);
  const SandboxVm sandbox_vm = *named;
  Vm& vm = *sandbox_vm.vm;
  const bool with_memory = spec.contents == SnapshotContents::disk_and_memory;
  const bool only_disk_remains = vm.ended() && !with_memory;
  if (only_disk_remains) co_await async::offload([&] { require_disks(vm.directory()); });
  const auto loan = co_await reserve_disk_space(vm, spec);
  if (!only_disk_remains) co_await quiesce(sandbox_vm, spec);
  const auto staged = snapshots_.stage(spec.id);
  const bool link = only_disk_remains || (loan && loan->is_from_reserve());
  co_await async::offload_bulk(
      [&] { staged.add_disk(vm.directory(), link ? DiskTransfer::link : DiskTransfer::copy); });
  failpoint("disk copied");
  const std::string names = sandbox_vm.egress->names();
  if (spec.keep_running) co_await async::attempt(vm.resume_and_thaw());
  if (with_memory)
    co_await async::offload_bulk([&] { staged.add_memory(vm.directory(), names, sandbox_vm.last_snapshot); });
  if (with_memory && spec.durability == Durability::durable) {
    if (SandboxVm* current = find_vm(id, vm.id())) current->last_snapshot = spec.id;
  }
  co_await snapshots_.commit(staged,
                             {.id = spec.id,
                              .tenant = sandbox_vm.vm_config.tenant,
                              .created_at = now(),
                              .template_disk = sandbox_vm.vm_config.disk,
                              .resources = sandbox_vm.vm_config.resources,
                              .needs = with_memory ? std::optional(vm.platform()) : std::nullopt},
                             spec.durability);
}

// A suspend may use the disk reserve, because it ends a VM. A snapshot or a fork may not, because it only
// adds data.
Task<std::unique_ptr<DiskReserve::Loan>> LocalNode::reserve_disk_space(const Vm& vm,
                                                                       const CaptureSpec& spec) {
  if (!spec.keep_running) {
    const std::uint64_t disk =
        co_await async::offload([&] { return allocated_bytes(vm.directory() / vmm::file::kDisk); });
    co_return co_await storage_.reserve().borrow(disk + DiskReserve::bytes_to_save(vm.memory_mib()));
  }
  if (const WriteHoldReason hold = hold_of(vm); hold != WriteHoldReason::none)
    throw write_hold_error(hold, "no snapshot can be taken");
  co_await async::offload([this] { require_disk_space(storage_.snapshots(), "a snapshot"); });
  co_return nullptr;
}

Task<> LocalNode::quiesce(const SandboxVm& sandbox_vm, const CaptureSpec& spec) {
  Vm& vm = *sandbox_vm.vm;
  const bool with_memory = spec.contents == SnapshotContents::disk_and_memory;
  if (with_memory) co_await snapshots_.require_exact_holes();
  // Otherwise the processes whose writes are held would keep writing for as long as the sync takes. And
  // every guest that is restored would repeat the writes to a volume that came after the sync.
  if (hold_of(vm) != WriteHoldReason::none || sandbox_vm.has_volumes) co_await vm.freeze();
  const auto writable = co_await vm.write_gate().exempt_save();
  const auto unsynced = co_await async::attempt(vm.sync());
  if (unsynced && (spec.require_sync || !with_memory || (sandbox_vm.has_volumes && spec.keep_running)))
    throw Error(ErrorCode::at_capacity, std::string("the guest did not sync its disk: ") + unsynced->what());
  co_await vm.freeze_and_pause();
  if (with_memory) co_await vm.save();
}

}  // namespace airlock::node
