#include "bench/raw_tcp.h"

#include "async/tcp.h"
#include "base/guest_network.h"
#include "base/text.h"
#include "bench/isolated_run.h"
#include "bench/samples.h"
#include "jail/network.h"

namespace airlock::bench {
namespace {

constexpr std::uint16_t kRawPort = 7701;

// Takes a port and a script. It accepts one connection, and runs the script with that as its input and
// output.
constexpr const char* kAcceptOne = R"py(
import os, socket, sys
listener = socket.create_server(("", int(sys.argv[1])))
print(flush=True)
connection, _ = listener.accept()
for stream in 0, 1: os.dup2(connection.fileno(), stream)
os.execlp("sh", "sh", "-c", sys.argv[2])
)py";

}  // namespace

Task<Duration> time_raw_tcp(E2bClient& client, const RemoteSandbox& sandbox, std::string script,
                            std::function<Task<>(async::Stream&)> transfer) {
  const Fd vmm = find_only_vmm();
  std::optional<Duration> time;
  const auto listening = [&](int /*stream*/, std::string printed) -> Task<> {
    if (printed != "\n")
      throw Error(ErrorCode::internal, "the guest's listener printed " + in_quotes(printed));
    const auto began = Clock::now();
    async::Descriptor guest(std::move(jail::make_sockets_in_network_of(vmm, 1).at(0)));
    co_await async::connect(guest, async::Endpoint(kGuestEnd.endpoint(kRawPort)));
    co_await transfer(guest);
    time = Clock::now() - began;
  };
  if (co_await client.run(sandbox, {"python3", "-c", kAcceptOne, std::to_string(kRawPort), script},
                          {[](std::int64_t) {}, listening}) != 0)
    throw Error(ErrorCode::internal, in_quotes(script) + " failed");
  co_return async::take_result(time);
}

}  // namespace airlock::bench
