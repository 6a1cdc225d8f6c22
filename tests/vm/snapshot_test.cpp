// Snapshots of real guests, under the VMM that AIRLOCK_TEST_VMM names.
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "crypto/digest.h"
#include "jail/launcher.h"
#include "jail/privileges.h"
#include "node/snapshot/snapshot_store.h"
#include "node/vm/vm.h"
#include "tests/support/support.h"

namespace airlock::node {
namespace {

constexpr Resources kSize{.cpus = 1, .memory_mib = 256, .disk_mib = 128};

double slowdown() { return std::stod(environment_variable("AIRLOCK_TEST_SLOWDOWN").value_or("1")); }

Task<std::string> output_of(Vm& vm, std::string script) {
  guest::Request request;
  for (const char* word : {"/bin/bash", "-e", "-c"}) request.mutable_start()->add_argv(word);
  request.mutable_start()->add_argv(script);
  AgentCall call = co_await vm.call(request);
  std::string output;
  Frame frame;
  while (!(frame = co_await call.next()).is(guest::Reply::kExited)) output += frame.bytes;
  EXPECT_EQ(frame.reply.exited().code(), 0) << script << "\n" << output;
  co_return std::string(trim(output));
}

// Runs the script as root.
std::string shell(Vm& vm, const std::string& script) {
  const auto limit = std::chrono::duration_cast<Duration>(120s * slowdown());
  return await(async::with_timeout(limit, script, output_of(vm, script)));
}

// A launcher, and the snapshot of one freshly booted guest.
class Host {
 public:
  Host() {
    const image::BaseAssets base_assets = image::ensure_base_assets(service_account().uid);
    fs::create_directories(root_ / "jail");
    storage_ = std::make_unique<Storage>(root_ / "store", base_assets);
    const jail::LauncherConfig config{storage_->vms(), root_ / "jail", root_ / "gateways",
                                      jail::VmmPrograms::find()};
    const bool firecracker = environment_variable("AIRLOCK_TEST_VMM") == "firecracker";
    driver_ = firecracker ? vmm::firecracker_driver(config.programs) : vmm::qemu_driver(config.programs);
    jail::LauncherProcess process = jail::start_launcher(config, lock_file(root_ / "lock"));
    launcher_pid_ = process.pid;
    launcher_ = std::make_unique<jail::LauncherClient>(std::move(process.socket));
    environment_ = std::make_unique<VmEnvironment>(*launcher_, *driver_, storage_->vms(), storage_->kernel());
    snapshots_ = std::make_unique<SnapshotStore>(*storage_, *environment_);
    boot_files_ = storage_->boot_files(storage_->files_of(base_assets.base_disk.digest));
  }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() {
    async::run(environment_->tasks->close());
    launcher_.reset();
    wait_for_child(launcher_pid_);
    // A test that failed has left its VM running.
    EXPECT_NO_THROW(jail::Cgroups(jail::LauncherConfig{storage_->vms()}.cgroup_name()).sweep());
    std::error_code ignored;
    fs::remove_all(root_, ignored);
  }

  std::shared_ptr<Vm> start(const VmSourceFiles& origin) {
    return await(Vm::start(*environment_, {.origin = origin, .resources = kSize}));
  }

  // The guest's processes are not frozen, so that a test can inspect the guest before it is initialized.
  SnapshotFiles save_and_destroy(Vm& vm) {
    async::run(vm.pause());
    async::run(vm.save());
    const SnapshotId id = SnapshotId::random();
    const auto staged = snapshots_->stage(id);
    staged.add_disk(vm.directory(), DiskTransfer::copy);
    staged.add_memory(vm.directory(), "");
    async::run(snapshots_->commit(staged,
                                  {id, TenantId::random(), now(), Digest::from("0"), kSize, vm.platform()},
                                  Durability::temporary));
    async::run(vm.destroy());
    opened_ = await(snapshots_->open({id, SnapshotContents::disk_and_memory, "the snapshot"}));
    return std::get<SnapshotFiles>(opened_->origin);
  }

  const SnapshotFiles& booted() {
    if (!booted_.directory.empty()) return booted_;
    booted_.directory = storage_->cache() / "booted";
    const auto vm = start(boot_files_);
    async::run(vm->pause());
    async::run(vm->save());
    collect_snapshot(vm->directory(), booted_);
    async::run(vm->destroy());
    return booted_;
  }

  std::shared_ptr<Vm> restore(const SnapshotFiles& snapshot) {
    auto vm = start(snapshot);
    async::run(vm->initialize({}));
    return vm;
  }

  // The root directory of the one VMM that runs, with its mounts.
  [[nodiscard]] fs::path jail_root() const {
    const std::string parent = "\nPPid:\t" + std::to_string(launcher_pid_) + "\n";
    for (const auto& process : fs::directory_iterator("/proc")) {
      if (!parse_number<pid_t>(process.path().filename().native())) continue;
      const std::string status = read_file_if_present(process.path() / "status").value_or("");
      if (status.find(parent) != std::string::npos) return process.path() / "root";
    }
    throw Error(ErrorCode::not_found, "no VMM is running");
  }

 private:
  fs::path root_ = "/var/tmp/airlock-test-" + random_id_text();
  std::unique_ptr<Storage> storage_;
  std::unique_ptr<vmm::Driver> driver_;
  std::unique_ptr<jail::LauncherClient> launcher_;
  std::unique_ptr<VmEnvironment> environment_;
  std::unique_ptr<SnapshotStore> snapshots_;
  std::shared_ptr<const OpenSnapshot> opened_;
  pid_t launcher_pid_ = 0;
  BootFiles boot_files_;
  SnapshotFiles booted_;
};

class Snapshot : public testing::Test {
 protected:
  static void SetUpTestSuite() { host = std::make_unique<Host>(); }
  static void TearDownTestSuite() { host.reset(); }

  static inline std::unique_ptr<Host> host;
};

// The kernel also reseeds by itself, on a timer and when a VMM announces a fork, so the test counts only
// reseeds that come from an ioctl.
TEST_F(Snapshot, TheKernelIsReseededByInitializeAndNotBefore) {
  auto vm = host->restore(host->booted());
  shell(*vm, R"(cd /sys/kernel
                python3 -c 'import ctypes; ctypes.CDLL(None).mount(b"", b"tracing", b"tracefs", 0, 0)'
                cd tracing
                echo 'p:reseed crng_reseed caller=$stack0:symbol' > kprobe_events
                echo 1 > events/kprobes/reseed/enable)");
  const std::string count = "grep -c caller=random_ioctl /sys/kernel/tracing/trace || true";
  vm = host->start(host->save_and_destroy(*vm));
  EXPECT_EQ(shell(*vm, count), "0");
  async::run(vm->initialize({}));
  EXPECT_EQ(shell(*vm, count), "1");
  async::run(vm->destroy());
}

TEST_F(Snapshot, InitializeSetsAClockThatWasWrong) {
  auto vm = host->restore(host->booted());
  shell(*vm, "date -s 2001-01-01");
  vm = host->start(host->save_and_destroy(*vm));
  const auto second = [] {
    return std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count();
  };
  const auto before = second();
  EXPECT_EQ(shell(*vm, "date +%Y"), "2001");
  async::run(vm->initialize({}));
  const auto shown = std::stol(shell(*vm, "date +%s"));
  const auto tolerance = static_cast<std::int64_t>(2 * slowdown());
  EXPECT_GE(shown, before - tolerance);
  EXPECT_LE(shown, second() + tolerance);
  async::run(vm->destroy());
}

TEST_F(Snapshot, AFrozenProcessRunsOnlyOnceTheClockIsSet) {
  auto vm = host->restore(host->booted());
  shell(*vm, R"(date -s 2001-01-01
                (while printf '%(%Y)T\n' -1; do :; done > /run/years) &> /dev/null &
                until test -s /run/years; do sleep 0.1; done)");
  async::run(vm->freeze_and_pause());
  vm = host->start(host->save_and_destroy(*vm));
  const auto bytes_written = [&] {
    guest::Request request;
    request.mutable_stat()->set_path("/run/years");
    AgentCall call = await(vm->call(request));
    return await(call.expect(guest::Reply::kEntry)).entry().size();
  };
  const auto at_first = bytes_written();
  for (int i = 0; i < 20; ++i) EXPECT_EQ(bytes_written(), at_first);
  async::run(vm->initialize({}));
  // One reading of the clock may have been made before the freeze, and written after it.
  const std::string later = fmt::format("tail -c +{} /run/years", at_first + 6);
  EXPECT_NE(shell(*vm, fmt::format("until {0} | grep -q ....; do sleep 0.1; done; {0} | head -n 1", later)),
            "2001");
  async::run(vm->destroy());
}

TEST_F(Snapshot, ARestoredGuestCanItselfBeSavedAndRestoredForGenerations) {
  auto vm = host->restore(host->booted());
  shell(*vm, R"(mkfifo /run/ask /run/answer
                (n=0; while read -r < /run/ask; do echo $((n += 1)) > /run/answer; done) &> /dev/null &)");
  for (int generation = 1; generation <= 3; ++generation) {
    const std::string sums = shell(*vm, fmt::format(R"(head -c 4M /dev/urandom > /dev/shm/g{0}
                                                       head -c 4M /dev/urandom > /root/g{0}
                                                       cksum /dev/shm/g* /root/g*)",
                                                    generation));
    vm = host->restore(host->save_and_destroy(*vm));
    EXPECT_EQ(shell(*vm, "echo 3 > /proc/sys/vm/drop_caches; cksum /dev/shm/g* /root/g*"), sums);
    EXPECT_EQ(shell(*vm, "echo > /run/ask; cat /run/answer"), std::to_string(generation));
  }
  async::run(vm->destroy());
}

TEST_F(Snapshot, AGuestChangesNothingOfTheSnapshotThatItCameFrom) {
  const fs::path origin = host->booted().directory;
  const auto fingerprint = [&] {
    std::string all = std::to_string(fs::last_write_time(origin / "template").time_since_epoch().count());
    for (const char* name : {"memory", "disk", "state"}) all += " " + digest_of_file(origin / name).str();
    return all;
  };
  const std::string before = fingerprint();
  const auto vm = host->restore(host->booted());
  shell(*vm, "head -c 32M /dev/zero | tee /root/fill > /dev/shm/fill; rm /dev/shm/fill /usr/bin/git; sync");
  const SnapshotFiles later = host->save_and_destroy(*vm);
  EXPECT_NE(digest_of_file(later.flat_memory.value_or("")), digest_of_file(origin / "memory"));
  EXPECT_EQ(fingerprint(), before);
}

// The test runs as root, so only the read-only mount can refuse the open.
TEST_F(Snapshot, SharedFilesCannotBeOpenedForWritingInsideTheJail) {
  const auto vm = host->restore(host->booted());
  const auto failure_to_open = [root = host->jail_root()](const char* name) {
    const Fd file(::open((root / name).c_str(), O_WRONLY | O_CLOEXEC));
    return file ? 0 : errno;
  };
  EXPECT_EQ(failure_to_open(vmm::file::kDisk), 0);
  for (const char* name : {vmm::file::kMemory, vmm::file::kState, vmm::file::kTemplateDisk}) {
    EXPECT_EQ(failure_to_open(name), EROFS) << name;
  }
  async::run(vm->destroy());
}

}  // namespace
}  // namespace airlock::node
