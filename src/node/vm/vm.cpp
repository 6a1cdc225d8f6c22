#include "node/vm/vm.h"

#include "base/clock.h"
#include "base/failpoint.h"
#include "base/files.h"
#include "image/blank_disk.h"
#include "image/layer_map.h"
#include "node/vm/agent_monitor.h"
#include "node/vm/vm_limits.h"
#include "vmm/host.h"

namespace airlock::node {
namespace {

using guest::Reply;

// A VMM or an agent that takes longer than these limits is considered hung.
constexpr Duration kReplyLimit = 60s;
constexpr Duration kSaveLimit = 10min;
// A guest can delay these deliberately, so their callers must be able to continue without them.
constexpr Duration kSyncLimit = 30s;
constexpr Duration kFreezeLimit = 10s;

vmm::StartMode start_mode_of(const VmPlan& plan) {
  return std::holds_alternative<BootFiles>(plan.origin) ? vmm::StartMode::boot : vmm::StartMode::restore;
}

// A template's snapshot has a nearly empty disk, so a plain create never queues behind long copies. A saved
// sandbox's or a builder's disk can be of any size.
async::ThreadPool& pool_for_disk_of(const VmPlan& plan) {
  const auto* snapshot = std::get_if<SnapshotFiles>(&plan.origin);
  const bool is_from_template =
      snapshot != nullptr && !snapshot->flat_memory && (!snapshot->write_disk || !snapshot->layers.empty());
  return is_from_template ? async::short_work_pool() : async::bulk_work_pool();
}

bool must_mount_root(const VmPlan& plan) {
  const auto* boot = std::get_if<BootFiles>(&plan.origin);
  return boot != nullptr ? boot->role != image::GuestRole::generic
                         : !std::get<SnapshotFiles>(plan.origin).layers.empty();
}

guest::Request mount_request(const fs::path& top_layer) {
  const auto ranges = image::read_layer_map(Fd::open(top_layer, O_RDONLY)).value_or(image::LayerMap{}).ranges;
  guest::Request request;
  guest::MountRoot& map = *request.mutable_mount_root();
  for (size_t i = 0; i < ranges.size(); ++i) {
    const std::uint64_t end = i + 1 < ranges.size() ? ranges[i + 1].begin : image::kTemplateDiskBytes;
    map.add_blocks(static_cast<std::uint32_t>((end - ranges[i].begin) / kPageBytes));
    map.add_layers(static_cast<std::uint32_t>(ranges[i].layer));
  }
  return request;
}

bool is_shortage(const Error& error) {
  return error.code() == ErrorCode::no_space || error.code() == ErrorCode::exhausted;
}

}  // namespace

VmEnvironment::VmEnvironment(jail::LauncherClient& its_launcher, const vmm::Driver& its_driver,
                             fs::path its_vms, const Digest& kernel, DiskRate its_disk_rate)
    : launcher(its_launcher),
      driver(its_driver),
      vms(std::move(its_vms)),
      platform{driver.traits().name, driver.traits().format, kernel.str(),
               vmm::cpu_model(),     vmm::cpu_features(),    true,
               vmm::host_kernel()},
      disk_rate(its_disk_rate) {}

Vm::Vm(Private /*only_start*/, VmEnvironment vm_environment, VmId id)
    : environment_(std::move(vm_environment)),
      id_(std::move(id)),
      platform_(environment_.platform),
      connector_(std::make_shared<AgentConnector>(environment_.launcher, id_)) {}

Vm::~Vm() {
  environment_.running->erase(this);
  // A connection that was opened in advance refers back to the connector that holds it.
  connector_->abort();
}

Task<std::shared_ptr<Vm>> Vm::start_blank(VmEnvironment vm_environment) {
  const auto vm = std::make_shared<Vm>(Private{}, std::move(vm_environment), VmId::random());
  co_await vm->or_destroy([&]() -> Task<> {
    const vmm::Driver& driver = vm->environment_.driver;
    const Resources none{.cpus = 1, .memory_mib = 0};
    co_await async::offload([&] { make_vm_directory(vm->directory()); });
    co_await vm->launch(driver.arguments(vmm::StartMode::restore, {none}), limits_for(none, driver.traits()),
                        jail::Priority::background);
    co_await vm->call_vmm(kReplyLimit, "reaching the VMM", [](vmm::Machine&) -> Task<> { co_return; });
    co_await vm->leave_background();
  }());
  co_return vm;
}

Task<std::shared_ptr<Vm>> Vm::start(VmEnvironment vm_environment, VmPlan plan, std::shared_ptr<Vm> blank) {
  const auto vm =
      blank ? std::move(blank) : std::make_shared<Vm>(Private{}, std::move(vm_environment), VmId::random());
  vm->reservation_.emplace(std::move(plan.reservation));
  vm->memory_mib_ = plan.resources.memory_mib;
  vm->serves_volume_ = plan.serves_volume;
  if (plan.platform) vm->platform_ = *plan.platform;
  vm->platform_.host_kernel = vm->environment_.platform.host_kernel;
  if (const auto error = co_await async::attempt(vm->prepare_jail(plan))) {
    co_await vm->destroy();
    throw Error(is_shortage(*error) ? error->code() : ErrorCode::internal, error->what());
  }
  const auto make_durable = [&] {
    if (plan.durable) make_disk_durable(vm->directory());
  };
  co_await vm->or_destroy(async::both(vm->start_guest(plan), pool_for_disk_of(plan).run(make_durable)));
  co_return vm;
}

Task<std::shared_ptr<Vm>> Vm::adopt(VmEnvironment vm_environment, VmId id, std::uint32_t memory_mib,
                                    MemoryBudget::Reservation reservation) {
  const auto vm = std::make_shared<Vm>(Private{}, std::move(vm_environment), id);
  vm->memory_mib_ = memory_mib;
  vm->reservation_.emplace(std::move(reservation));
  const auto error = co_await async::attempt([&]() -> Task<> {
    const std::string text =
        co_await async::offload([&] { return read_file(vm->directory() / kPlatformFile); });
    vm->platform_ = SnapshotPlatform::from_json(boost::json::parse(text));
    auto launched = co_await vm->environment_.launcher.adopt(id);
    if (!launched) throw Error(ErrorCode::not_found, "it has gone");

    vm->write_gate_.forget_state();
    vm->environment_.running->insert(vm.get());
    vm->start_supervising(*std::move(launched));
  }());
  // A shortage on the host does not mean that the VM is broken, so the VM must not be ended for it.
  if (error && is_shortage(*error)) error->rethrow();
  if (error) vm->finish(std::string("the VMM could not be adopted: ") + error->what());
  co_return vm;
}

Task<> Vm::prepare_jail(const VmPlan& plan) {
  co_await pool_for_disk_of(plan).run([&] {
    lower_layers_ = lay_out_vm(directory(), plan.origin, plan.resources);
    write_at(create_sparse(directory() / kPlatformFile, 0, 0444), serialize(platform_.to_json()), 0);
  });
  failpoint("files laid out");
  const launcher::Limits limits = limits_for(plan.resources, environment_.driver.traits());
  if (launched_) co_return co_await environment_.launcher.set_limits(id_, limits);
  co_await launch(environment_.driver.arguments(start_mode_of(plan), {plan.resources, lower_layers_}), limits,
                  plan.priority);
}

Task<> Vm::launch(Arguments arguments, launcher::Limits limits, jail::Priority priority) {
  launcher::Launch launch;
  launch.set_program(environment_.driver.traits().program);
  if (platform_.format != environment_.platform.format) launch.set_earlier_format(platform_.format);
  launch.mutable_arguments()->Add(arguments.begin(), arguments.end());
  *launch.mutable_limits() = std::move(limits);
  launch.set_background(priority == jail::Priority::background);
  launch.set_serves_volume(serves_volume_);
  start_supervising(co_await environment_.launcher.launch(id_, launch));
}

Task<> Vm::start_guest(const VmPlan& plan) {
  failpoint("VMM launched");
  co_await call_vmm(kReplyLimit, "starting the guest", [&](vmm::Machine& machine) -> Task<> {
    co_await machine.start(start_mode_of(plan), {plan.resources, lower_layers_});
    co_await machine.limit_disk(environment_.disk_rate);
  });
  run_state_ = RunState::running;
  if (!ended()) environment_.running->insert(this);
  if (start_mode_of(plan) == vmm::StartMode::boot)
    co_await async::with_timeout(plan.boot_limit, "the guest's boot", await_agent());
  if (!must_mount_root(plan)) co_return;
  guest::Request request =
      co_await async::offload([&] { return mount_request(directory() / vmm::file::kTemplateDisk); });
  co_await async::with_timeout(plan.boot_limit, "mounting the template", call_agent(std::move(request)));
}

Task<> Vm::call_vmm(Duration limit, std::string what, std::function<Task<>(vmm::Machine&)> action) {
  const auto running = co_await write_gate_.exempt_call();
  // After a failure a late reply may still arrive, so the next call gets a new connection.
  std::unique_ptr<vmm::Machine> machine = std::move(machine_);
  if (!machine) {
    machine = vmm::attach(
        platform_.vmm,
        {.control = co_await async::with_timeout(kReplyLimit, "reaching the VMM", await_control()),
         .directory = directory(),
         .open_memory = [this] { return environment_.launcher.open_memory(id_); }});
  }
  co_await async::with_timeout(limit, std::move(what), action(*machine));
  machine_ = std::move(machine);
}

Task<Fd> Vm::await_control() {
  for (;;) {
    co_await async::sleep(2ms);
    if (auto control = co_await environment_.launcher.connect_control(id_)) co_return std::move(*control);
  }
}

Task<> Vm::await_agent() {
  // Each attempt is short, because TCP's own retries back off exponentially.
  std::optional<std::unique_ptr<async::Stream>> stream;
  while (co_await async::attempt(
      async::with_timeout(250ms, "connecting", async::store_result(open(), stream)))) {
    if (ended()) throw Error(ErrorCode::disconnected, "the guest did not boot");
    co_await async::sleep(20ms);
  }
  guest::Request hello;
  hello.mutable_hello();
  AgentCall call = co_await AgentCall::begin(async::take_result(stream), hello);
  if ((co_await call.expect(Reply::kHello)).hello().version() != guest::VERSION) throw unexpected_frame();
}

Task<AgentCall> Vm::call(guest::Request request) {
  co_return co_await AgentCall::begin(co_await open(), std::move(request));
}

Task<> Vm::call_agent(guest::Request request) {
  const auto running = co_await write_gate_.exempt_call();
  auto stream = co_await open();
  // The time is read last, so that the guest's clock lags as little as possible.
  const auto nanos = std::chrono::nanoseconds(now().time_since_epoch()).count();
  if (request.has_init()) request.mutable_init()->set_unix_nanos(nanos);
  if (request.has_thaw()) request.mutable_thaw()->set_unix_nanos(nanos);
  AgentCall call = co_await AgentCall::begin(std::move(stream), std::move(request));
  co_await call.expect(Reply::kDone);
}

Task<> Vm::initialize(guest::Init init, std::function<Task<>()> meanwhile) {
  guest::Request request;
  *request.mutable_init() = std::move(init);
  request.mutable_init()->set_entropy(random_bytes(32));
  co_await (meanwhile ? async::both(resume(), meanwhile()) : resume());
  co_await async::with_timeout(kReplyLimit, "initializing the guest", call_agent(std::move(request)));
  run_state_ = RunState::running;
}

Task<> Vm::resume() {
  if (run_state_ == RunState::running) co_return;
  run_state_ = RunState::unknown;
  co_await call_vmm(kReplyLimit, "resuming the guest", &vmm::Machine::resume);
}

Task<> Vm::sync() {
  guest::Request request;
  request.mutable_sync();
  co_await resume();
  co_await async::with_timeout(kSyncLimit, "syncing the guest", call_agent(request));
}

Task<> Vm::freeze_disk() {
  guest::Request request;
  request.mutable_freeze_disk();
  co_await async::with_timeout(kReplyLimit, "freezing the guest's disk", call_agent(request));
}

Task<> Vm::freeze_and_pause() {
  if (run_state_ == RunState::stopped) co_return;
  co_await freeze();
  co_await pause();
  failpoint("guest paused");
}

Task<> Vm::pause_for_pool(Processes processes) {
  if (processes == Processes::to_freeze) co_await freeze();
  co_await async::with_timeout(kReplyLimit, "reaching the agent", connector_->preopen());
  // Gives the agent time to accept the connection. Otherwise the agent accepts it when the guest resumes.
  co_await async::sleep(20ms);
  co_await pause();
}

Task<> Vm::freeze() {
  co_await resume();
  run_state_ = RunState::unknown;
  guest::Request request;
  request.mutable_freeze();
  const auto error = co_await async::attempt(
      async::with_timeout(kFreezeLimit, "freezing the guest's processes", call_agent(request)));
  if (error) spdlog::warn("a guest's processes were not frozen: {}", error->what());
  failpoint("processes frozen");
}

Task<> Vm::pause() {
  run_state_ = RunState::unknown;
  co_await call_vmm(kReplyLimit, "pausing the guest", &vmm::Machine::pause);
  run_state_ = RunState::stopped;
}

Task<> Vm::resume_and_thaw() {
  if (run_state_ == RunState::running) co_return;
  co_await resume();
  failpoint("guest resumed");
  guest::Request request;
  request.mutable_thaw();
  co_await async::with_timeout(kReplyLimit, "thawing the guest", call_agent(request));
  run_state_ = RunState::running;
}

Task<> Vm::save() {
  const auto writable = co_await write_gate_.exempt_save();
  co_await call_vmm(kSaveLimit, "saving the guest", &vmm::Machine::save);
  failpoint("guest saved");
}

Task<> Vm::leave_background() { return environment_.launcher.leave_background(id_); }

Task<> Vm::kill() {
  const auto self = shared_from_this();
  if (!launched_ && !ended()) finish("no VMM was started");
  // The call fails if the VM has just ended by itself.
  if (!ended()) co_await async::attempt(environment_.launcher.kill(id_));
  co_await wait_for_exit();
}

Task<> Vm::destroy() {
  const auto self = shared_from_this();
  co_await kill();
  // Two concurrent removals of one directory would each fail on a file that the other had removed.
  const auto lock = co_await removing_files_.lock();
  const auto remove = [this] { return async::offload_bulk([this] { fs::remove_all(directory()); }); };
  // Tried twice, because the egress log may be saved one last time during the first attempt.
  if (!co_await async::attempt(remove())) co_return;
  if (const auto error = co_await async::attempt(remove()))
    spdlog::error("cannot remove a VM's files: {}", error->what());
}

Task<> Vm::or_destroy(Task<> step) {
  const auto error = co_await async::attempt(std::move(step));
  if (!error) co_return;
  co_await destroy();
  // The VM did not cause these errors.
  if (is_shortage(*error) || error->code() == ErrorCode::invalid_argument) error->rethrow();
  throw Error(ErrorCode::internal, fmt::format("{} ({})", error->what(), co_await wait_for_exit()));
}

Task<std::string> Vm::wait_for_exit() {
  const auto self = shared_from_this();
  co_await has_ended_.until([this] { return ended() || supervision_stopped_; });
  if (!ended()) throw Error(ErrorCode::unavailable, "the server is stopping");
  co_return exit_reason_.value_or("");
}

void Vm::start_supervising(jail::LaunchedVmm launched) {
  launched_ = true;
  // Runs when the task ends, is cancelled, or is dropped before it starts. Until then it keeps the VM alive.
  auto on_stop = [self = shared_from_this()](const void* /*vm*/) {
    self->supervision_stopped_ = true;
    self->has_ended_.notify_all();
  };
  environment_.tasks->spawn("supervising a VM", supervise(std::move(launched), {this, std::move(on_stop)}));
}

// If this task is cancelled, it leaves the VMM running.
Task<> Vm::supervise(jail::LaunchedVmm launched, [[maybe_unused]] std::shared_ptr<const void> keep_alive) {
  async::Descriptor process(std::move(launched.pidfd));
  Console console(std::move(launched.output));
  std::string reason;
  co_await async::attempt(
      async::race(async::both(process.readable(), console.drain()), kill_if_agent_is_lost(console, reason)));
  std::optional<std::string> how;
  co_await async::attempt(async::store_result(environment_.launcher.release(id_), how));
  if (const std::string bug = console.kernel_bug(); !bug.empty())
    spdlog::warn("a guest's kernel reported: {}", bug);
  const std::string output = console.last_output();
  crashed_ = !console.kernel_bug().empty() || output.starts_with("Kernel panic");
  if (reason.empty()) reason = "the VMM " + how.value_or("ended");
  finish(reason + (output.empty() ? "" : "; its last output: " + output));
}

Task<> Vm::kill_if_agent_is_lost(Console& console, std::string& reason) {
  reason = co_await await_agent_loss(*connector_, console, [this]() -> Task<bool> {
    co_return owner&& run_state_ != RunState::stopped && !co_await environment_.launcher.is_stopped(id_);
  });
  co_await async::attempt(environment_.launcher.kill(id_));
  co_await async::forever();
}

void Vm::finish(std::string ending) {
  environment_.running->erase(this);
  reservation_.reset();
  exit_reason_ = std::move(ending);
  has_ended_.notify_all();
  connector_->abort();
}

}  // namespace airlock::node
