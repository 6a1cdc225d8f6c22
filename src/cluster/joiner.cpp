#include "cluster/joiner.h"

#include "async/group.h"
#include "base/guard.h"
#include "jail/fence.h"

namespace airlock::cluster {
namespace {

// Longer than any replica waits for the answer to a beat.
constexpr Duration kSilenceLimit = 20s;

// It outlasts the connection, as do the calls that came on that.
struct Beats {
  NodeService::Unacknowledged carried;
  std::chrono::steady_clock::time_point last = std::chrono::steady_clock::now();
  bool ended = false;
};

}  // namespace

void Joiner::complain(const std::string& address, const Error& error) {
  if (complaints_.size() > 100) complaints_.clear();
  if (std::exchange(complaints_[address], error.what()) != error.what())
    spdlog::warn("the replica at {}: {}", address, error.what());
}

Task<> Joiner::run() {
  for (;;) {
    co_await stay_joined();
    spdlog::warn("the cluster has given this node up for lost, so it ends its VMs and joins anew");
    co_await service_.evict_all();
    setup_.hello.set_token(hex(random_bytes(32)));
    co_await setup_.keep_token(setup_.hello.token());
    lost_ = false;
  }
}

// Until it is told that it is lost.
Task<> Joiner::stay_joined() {
  async::Group links;
  co_await links.run([&]() -> Task<> {
    while (!lost_) {
      if (links_ == 0) co_await ask_seeds();
      for (const std::string& address : replicas_) {
        if (dialling_.insert(address).second) links.spawn(stay_linked(address));
      }
      co_await async::race(changed_.wait(), async::sleep(1s));
    }
  }());
  dialling_.clear();
}

Task<> Joiner::ask_seeds() {
  for (const std::string& address : setup_.seeds) {
    const auto error = co_await async::attempt([&]() -> Task<> {
      const auto link = co_await Link::dial(address, setup_.identity);
      const wire::Welcome welcome = co_await link->greet({});
      replicas_ = {welcome.beat().replicas().begin(), welcome.beat().replicas().end()};
    }());
    if (!error) co_return;
    complain(address, *error);
  }
}

Task<> Joiner::stay_linked(std::string address) {
  while (replicas_.contains(address)) {
    const auto error = co_await async::attempt(link_to(address));
    co_await async::sleep(500ms);
    if (error) complain(address, *error);
  }
  dialling_.erase(address);
}

Task<> Joiner::link_to(std::string address) {
  const auto link = co_await Link::dial(address, setup_.identity);
  wire::Hello hello = setup_.hello;
  hello.set_adopted(service_.has_adopted());
  hello.set_clock_ms(jail::time_since_boot().count());
  if ((co_await link->greet(hello)).lost()) {
    lost_ = true;
    co_return changed_.notify_all();
  }
  spdlog::info("joined the replica at {}", address);
  complaints_.erase(address);
  const auto beats = std::make_shared<Beats>();
  ++links_;
  const Guard ended([&] {
    --links_;
    beats->ended = true;
    service_.take_back(beats->carried);
  });
  const auto answer = [this, beats](Talk& talk, const wire::Call& call) -> Task<> {
    if (beats->ended) co_return;
    if (!call.has_beat()) co_return co_await service_.answer(talk, call);
    beats->last = std::chrono::steady_clock::now();
    const std::set<std::string> named(call.beat().replicas().begin(), call.beat().replicas().end());
    if (std::exchange(replicas_, named) != named) changed_.notify_all();
    co_await talk.answer(service_.answer_beat(call.beat(), beats->carried));
  };
  const auto await_silence = [&]() -> Task<> {
    // No beat comes while it adopts its VMs.
    while (!service_.has_adopted() || std::chrono::steady_clock::now() < beats->last + kSilenceLimit)
      co_await async::sleep(1s);
    throw Error(Fault::timed_out, "it has fallen silent");
  };
  co_await async::race(link->answer_calls(answer), await_silence());
}

}  // namespace airlock::cluster
