#include "gateway/gateway.h"

#include "async/tcp.h"
#include "gateway/context.h"
#include "gateway/dns.h"
#include "gateway/flow.h"

namespace airlock::gateway {
namespace {

Task<> accept_flows(Context& context, async::Descriptor& listener) {
  for (;;) context.tasks.spawn("a flow", serve_flow(context, co_await async::accept(listener)));
}

Task<> serve(ListeningSockets sockets) {
  ServerLink server_link(std::move(sockets.servers));
  async::TaskScope tasks;
  std::optional<Context> context;
  async::Descriptor tcp(std::move(sockets.tcp));
  async::Descriptor queries(std::move(sockets.dns));
  const auto serve_guest = [&]() -> Task<> {
    co_await server_link.await_first_config();
    Context& ready = context.emplace(server_link, tasks);
    tasks.spawn("closing idle connections", ready.idle_upstreams.keep_closing(server_link));
    tasks.spawn("ending unanswered questions", ready.questions.keep_expiring());
    co_await async::race(accept_flows(ready, tcp), serve_dns(ready, queries));
  };
  co_await tasks.run(async::race(server_link.run(), serve_guest()));
}

}  // namespace

void run(ListeningSockets sockets) { async::run(serve(std::move(sockets))); }

}  // namespace airlock::gateway
