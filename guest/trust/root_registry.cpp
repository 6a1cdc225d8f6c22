#include "guest/trust/root_registry.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "guest/dial.h"
#include "guest/exec_hook.h"
#include "guest/trust/root.h"

namespace airlock::guest {
namespace {

// A client sends the number of its descriptor of the directory, a space, and the name of the journal. The
// reply is kRegistered, or an error's text.
constexpr std::string_view kRegistrySocket = "/run/airlock/roots";
constexpr std::string_view kRegistered = "registered";

// Whoever undoes a journal trusts it, so it never passes from one user to another.
void create_journal(const fs::path& path, uid_t owner) {
  fs::create_directories(path.parent_path());
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) {
    if (status.st_uid == owner) return;
    if (owner != 0) throw Error(ErrorCode::conflict, "another user has a container in that directory");
    fs::remove(path);
  }
  check(::fchown(Fd::open(path, O_WRONLY | O_CREAT | O_EXCL, 0600).get(), owner, 0), "hand over a journal");
}

void register_for(const Fd& client) {
  ucred peer{};
  socklen_t size = sizeof peer;
  check(::getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the caller");
  std::array<char, 128> request{};
  const auto [number, name] = split_once({request.data(), read_some(client.get(), request, "read")}, ' ');
  if (name.empty() || name.find_first_not_of("0123456789-") != std::string::npos)
    throw Error(ErrorCode::invalid_argument, "the request is malformed");
  create_journal(fs::path(kJournalDirectory) / name, peer.uid);
  try {
    extend_exec_hook("/proc/" + std::to_string(peer.pid) + "/fd/" +
                     std::to_string(parse_number<int>(number).value_or(-1)));
  } catch (const Error&) {
    // Not even root may look into a FUSE mount of another user's.
    if (peer.uid == 0) throw;
  }
}

void serve_registration(const Fd& client) {
  std::string reply(kRegistered);
  try {
    register_for(client);
  } catch (const std::exception& error) {
    reply = error.what();
  }
  ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
}

[[noreturn]] void accept_registrations(const Fd& listener) {
  for (;;) {
    try {
      // Each has a thread, because a user's directory may be on a filesystem that does not answer.
      std::thread(serve_registration,
                  Fd(check(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept")))
          .detach();
    } catch (const std::exception&) {
      // The guest is out of threads or descriptors for now.
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

}  // namespace

void start_root_registry() {
  Fd listener(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  sockaddr_un address{.sun_family = AF_UNIX};
  kRegistrySocket.copy(address.sun_path, kRegistrySocket.size());
  check(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  check(::chmod(address.sun_path, 0666), "open a socket to all users");
  check(::listen(listener.get(), SOMAXCONN), "listen");
  std::thread(accept_registrations, std::move(listener)).detach();
}

void register_root(const fs::path& root) {
  const Fd directory = Fd::open(root, O_PATH | O_DIRECTORY);
  const Fd agent = connect_to_path(std::string(kRegistrySocket));
  write_all(agent.get(), std::to_string(directory.get()) + " " + Root(root).journal().filename().string(),
            "ask the agent");
  const std::string reply = read_to_end(agent.get(), "wait for the agent");
  if (reply != kRegistered)
    throw Error(ErrorCode::internal, "cannot register " + root.string() + ": " + reply);
}

}  // namespace airlock::guest
