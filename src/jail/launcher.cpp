#include "jail/launcher.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "base/files.h"
#include "jail/fence.h"
#include "jail/gateways.h"
#include "jail/jail.h"
#include "jail/mounts.h"
#include "jail/network.h"
#include "jail/packet.h"
#include "jail/privileges.h"

namespace airlock::jail {
namespace {

using launcher::Reply;
using launcher::Request;

template <class... Fds>
std::vector<Fd> descriptors(Fds... fds) {
  std::vector<Fd> all;
  (all.push_back(std::move(fds)), ...);
  return all;
}

fs::path proc_of(const Inmate& inmate) { return fs::path("/proc") / std::to_string(inmate.pid); }

// For what was opened by way of the pid.
std::vector<Fd> if_still_its(const Inmate& inmate, std::vector<Fd> opened) {
  if (inmate.adopted && wait_for_exit(inmate.pidfd, {})) throw Error(Fault::not_found, "the VM has ended");
  return opened;
}

std::vector<Fd> connect_control(const Inmate& inmate) {
  try {
    if (auto socket = connect_to(open_beneath(proc_of(inmate) / "root", kControlSocket)))
      return descriptors(*std::move(socket));
  } catch (const Error& error) {
    if (error.fault() != Fault::not_found) throw;
  }
  return {};
}

// A new read end for the pipe that the VMM prints to.
Fd reopen_output(const Inmate& inmate) {
  const Fd output = Fd::open(proc_of(inmate) / "fd" / "1", O_PATH);
  if (!fs::is_fifo(output.proc_path())) throw Error(Fault::internal, "the VMM has replaced its output");
  return Fd::open(output.proc_path(), O_RDONLY | O_NONBLOCK);
}

// With CAP_SYS_ADMIN, pagemap would show physical addresses.
std::vector<Fd> open_memory(const Inmate& inmate) {
  const fs::path proc = proc_of(inmate);
  return descriptors(Fd::open(proc / "maps", O_RDONLY), open_without_admin(proc / "pagemap"),
                     Fd::open(proc / "mem", O_RDONLY));
}

bool is_stopped(const Inmate& inmate) {
  return read_file(proc_of(inmate) / "status").find("\nState:\tT") != std::string::npos;
}

Limits limits_from(const launcher::Limits& asked) {
  return {.memory_bytes = asked.memory_mib() * kMiB, .millicores = asked.millicores(), .tasks = 256};
}

class Launcher {
 public:
  Launcher(const Site& site, const Cgroups& cgroups)
      : site_(site), cgroups_(cgroups), jails_(site, cgroups), gateways_(site, cgroups) {
    if (site.lease) fence_.emplace(cgroups, *site.lease).post_guard();
  }

  void serve(const Fd& socket) {
    try {
      for (;;) attend(socket);
    } catch (const Error& error) {
      if (error.fault() != Fault::disconnected) std::fprintf(stderr, "airlock launcher: %s\n", error.what());
    }
    if (!cgroups_.occupied()) cgroups_.sweep();
  }

 private:
  void attend(const Fd& socket) {
    std::array<pollfd, 2> interests{
        {{.fd = socket.get(), .events = POLLIN}, {.fd = gateways_.events(), .events = POLLIN}}};
    check(TEMP_FAILURE_RETRY(::poll(interests.data(), interests.size(), tend_fence())), "wait for work");
    if (interests[1].revents != 0) gateways_.attend();
    if (interests[0].revents == 0) return;
    if (const auto packet = receive_packet(socket.get())) send_packet(socket.get(), answer(packet->bytes));
  }

  // Returns the milliseconds until it next has to, as poll() takes them.
  int tend_fence() {
    if (!fence_) return -1;
    const auto present = time_since_boot();
    if (present >= fence_due_) fence_due_ = present + fence_->enforce();
    return static_cast<int>((fence_due_ - present).count());
  }

  Packet answer(const std::string& bytes) {
    Reply reply;
    reply.set_version(launcher::VERSION);
    Packet packet;
    try {
      Request request;
      if (!request.ParseFromString(bytes) || request.version() != launcher::VERSION) {
        throw Error(Fault::unsupported, "the launcher and the server are of different versions");
      }
      packet.descriptors = perform(request, reply);
    } catch (const std::exception& error) {
      reply.set_error(valid_utf8(error.what()));
      reply.set_fault(static_cast<std::uint32_t>(as_error(error).fault()));
    }
    packet.bytes = reply.SerializeAsString();
    return packet;
  }

  std::vector<Fd> perform(const Request& request, Reply& reply) {
    if (request.has_end_strays()) {
      end_strays();
      return {};
    }
    if (request.has_extend_lease() && fence_) {
      fence_->extend(std::chrono::milliseconds(request.extend_lease()));
      return {};
    }
    const VmId vm = VmId::from(request.vm());
    if (vm == Cgroups::guards()) throw Error(Fault::invalid_argument, "that is no VM's id");
    if (request.has_adopt()) return adopt(vm);
    if (request.has_launch()) return launch(vm, request.launch());
    if (!inmates_.contains(vm)) throw Error(Fault::not_found, "the VM has ended");
    const Inmate& inmate = inmates_.at(vm);
    switch (request.call_case()) {
      case Request::kConnectControl: return if_still_its(inmate, connect_control(inmate));
      case Request::kMakeSockets:
        return make_sockets_beside(inmate.pidfd,
                                   std::min<size_t>(request.make_sockets(), kMaxPacketDescriptors));
      case Request::kOpenMemory: return if_still_its(inmate, open_memory(inmate));
      case Request::kLeaveBackground: cgroups_.set_priority(vm, Priority::normal); return {};
      case Request::kSetLimits: cgroups_.set_limits(vm, limits_from(request.set_limits())); return {};
      case Request::kSetDiskWrites: set_disk_writes(inmate, request.set_disk_writes()); return {};
      case Request::kInspect: reply.set_stopped(is_stopped(inmate)); return {};
      case Request::kOpenNetwork: return descriptors(gateways_.open(vm, inmate.pidfd));
      case Request::kKillGateway: gateways_.kill(vm, request.kill_gateway()); return {};
      case Request::kKill: kill(vm); return {};
      case Request::kRelease: reply.set_ending(release(vm)); return {};
      default: throw Error(Fault::unsupported, "the launcher does not know that call");
    }
  }

  std::vector<Fd> launch(const VmId& vm, const launcher::Launch& launch) {
    if (inmates_.contains(vm)) throw Error(Fault::already_exists, "that VM is running already");
    if (fence_ && fence_->has_passed()) throw Error(Fault::unavailable, "the node's lease has run out");
    try {
      return start(vm, launch);
    } catch (const std::exception&) {
      // Not in a Guard: this can throw too, and from a destructor that would end the launcher.
      cgroups_.remove(vm);
      throw;
    }
  }

  std::vector<Fd> start(const VmId& vm, const launcher::Launch& launch) {
    cgroups_.create(vm, limits_from(launch.limits()));
    if (launch.background()) cgroups_.set_priority(vm, Priority::background);
    Pipe output = Pipe::make();
    // With no server to read, a VMM's output must be dropped. QEMU does that on a broken pipe, and waits on a
    // full one. Firecracker drops it on a full one, and answers SIGPIPE by printing, without end; so it is a
    // reader too.
    if (launch.program() == launcher::FIRECRACKER)
      output.write_end = Fd::open(output.write_end.proc_path(), O_RDWR | O_NONBLOCK);
    Inmate inmate = jails_.start(vm, launch, output.write_end);
    auto reply = descriptors(inmate.pidfd.duplicate(), std::move(output.read_end));
    inmates_.emplace(vm, std::move(inmate));
    return reply;
  }

  std::vector<Fd> adopt(const VmId& vm) {
    if (inmates_.contains(vm)) throw Error(Fault::already_exists, "that VM is running already");
    std::optional<Inmate> inmate = cgroups_.find_inmate(vm);
    if (!inmate) return {};
    auto reply = if_still_its(*inmate, descriptors(inmate->pidfd.duplicate(), reopen_output(*inmate)));
    inmates_.emplace(vm, *std::move(inmate));
    return reply;
  }

  void set_disk_writes(const Inmate& inmate, launcher::DiskWrites writes) {
    if (writes == launcher::VMM_STOPPED) return signal_pidfd(inmate.pidfd, SIGSTOP);
    if_still_its(inmate, {});
    set_file_size_limit(inmate.pid, writes == launcher::WRITES_FAIL ? 0 : RLIM_INFINITY);
    if (!fence_ || !fence_->has_passed()) signal_pidfd(inmate.pidfd, SIGCONT);
  }

  void end_strays() {
    std::set<VmId> strays = cgroups_.all();
    for (const auto& [vm, inmate] : inmates_) {
      strays.erase(vm);
      strays.erase(Gateways::cgroup_of(vm));
    }
    for (const VmId& stray : strays) cgroups_.remove(stray);
    for (const auto& socket : fs::directory_iterator(site_.gateways)) {
      if (!inmates_.contains(VmId::from(socket.path().filename().native()))) fs::remove(socket.path());
    }
  }

  void kill(const VmId& vm) {
    signal_pidfd(inmates_.at(vm).pidfd, SIGKILL);
    // Dying takes CPU too.
    cgroups_.set_priority(vm, Priority::normal);
  }

  std::string release(const VmId& vm) {
    kill(vm);
    gateways_.close(vm);
    std::string ending = inmates_.extract(vm).mapped().reap();
    if (cgroups_.ran_out_of_memory(vm)) ending = "ran out of memory";
    cgroups_.remove(vm);
    return ending;
  }

  const Site& site_;
  const Cgroups& cgroups_;
  Jails jails_;
  Gateways gateways_;
  std::map<VmId, Inmate> inmates_;
  std::optional<Fence> fence_;
  std::chrono::milliseconds fence_due_{};
};

void close_all_but(const Fd& a, const Fd& b) {
  const auto [low, high] = std::minmax({static_cast<unsigned>(a.get()), static_cast<unsigned>(b.get())});
  ::close_range(3, low - 1, 0);
  ::close_range(low + 1, high - 1, 0);
  ::close_range(high + 1, UINT_MAX, 0);
}

}  // namespace

LauncherProcess start_launcher(const Site& site, const Fd& kept) {
  const Cgroups cgroups(site.cgroup_name());
  cgroups.create_parent();
  auto [ours, theirs] = packet_socket_pair();
  const pid_t pid = fork_child([&] {
    close_all_but(theirs, kept);
    // Ctrl-C and `kill` are for the server, which needs the launcher in order to stop cleanly.
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, nullptr);
    ::setsid();
    ::prctl(PR_SET_NAME, "airlock-launch");
    Launcher(site, cgroups).serve(theirs);
  });
  return {pid, std::move(ours)};
}

}  // namespace airlock::jail
