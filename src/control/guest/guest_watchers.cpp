#include "control/guest/guest_watchers.h"

#include "control/guest/agent_protocol.h"

namespace airlock::control {
namespace {

// Each watch holds one of its sandbox's 1,024 calls to the agent. Together with the limit on requests to its
// ports, these limits leave some calls for the sandbox's owner.
constexpr size_t kMaxPolledWatchers = 128;
constexpr size_t kMaxWatchStreams = 512;

FileEvent::Kind event_kind_from(guest::Event::Kind kind) {
  switch (kind) {
    case guest::Event::CREATE: return FileEvent::Kind::create;
    case guest::Event::WRITE: return FileEvent::Kind::write;
    case guest::Event::REMOVE: return FileEvent::Kind::remove;
    case guest::Event::RENAME: return FileEvent::Kind::rename;
    case guest::Event::CHMOD: return FileEvent::Kind::chmod;
    default: throw node::unexpected_frame();
  }
}

FileEvent file_event_from(const guest::Event& event) {
  return {event_kind_from(event.kind()), event.name(),
          event.has_entry() ? std::optional(file_entry_from(event.entry())) : std::nullopt};
}

Error no_such_watcher(const std::string& id) {
  return {ErrorCode::not_found,
          fmt::format("watcher {} not found; a sandbox keeps the {} that were created or polled last",
                      in_quotes(id), kMaxPolledWatchers)};
}

}  // namespace

Task<FileEvent> WatchStream::next() {
  co_return file_event_from((co_await call_->expect(guest::Reply::kEvent)).event());
}

Task<AgentCallPtr> GuestWatchers::begin_watch(GuestTarget target, WatchSpec spec) {
  guest::Request request;
  guest::Watch& watch = *request.mutable_watch();
  watch.set_path(std::move(spec.path));
  watch.set_recursive(spec.recursive);
  watch.set_with_entries(spec.with_entries);
  watch.set_allow_network_mounts(spec.allow_network_mounts);
  AgentCallPtr call = co_await call_agent(registry_, std::move(target), std::move(request));
  co_await call->expect(guest::Reply::kDone);
  co_return call;
}

Task<WatchStream> GuestWatchers::stream(GuestTarget target, WatchSpec spec) {
  std::erase_if(stream_permits_, [](const auto& each) { return each.second.use_count() == 1; });
  const auto& shared = stream_permits_.try_emplace(target.sandbox(), std::make_shared<char>()).first->second;
  if (std::cmp_greater(shared.use_count(), kMaxWatchStreams)) {
    throw Error(
        ErrorCode::exhausted,
        fmt::format("the sandbox has {} watches open, which is the limit; stop one first", kMaxWatchStreams));
  }
  std::shared_ptr<const void> permit = shared;
  AgentCallPtr call = co_await begin_watch(std::move(target), std::move(spec));
  co_return WatchStream(std::move(call), std::move(permit));
}

void GuestWatchers::make_room_for_watcher(const SandboxId& sandbox) {
  std::erase_if(watchers_, [&](const auto& each) { return registry_.running(each.first.first) == nullptr; });
  const auto first = watchers_.lower_bound({sandbox, ""});
  const auto last =
      std::find_if(first, watchers_.end(), [&](const auto& each) { return each.first.first != sandbox; });
  if (std::cmp_less(std::distance(first, last), kMaxPolledWatchers)) return;
  watchers_.erase(
      std::ranges::min_element(first, last, {}, [](const auto& each) { return each.second->polled_at; }));
}

Task<std::string> GuestWatchers::create(GuestTarget target, WatchSpec spec) {
  AgentCallPtr call = co_await begin_watch(target, std::move(spec));
  make_room_for_watcher(target.sandbox());
  std::string id = random_id_text();
  watchers_[{target.sandbox(), id}] = std::make_shared<Watcher>(std::move(call));
  co_return id;
}

Task<GuestWatchers::Poll> GuestWatchers::poll(SandboxId sandbox, std::string id) {
  const auto found = watchers_.find({sandbox, id});
  if (found == watchers_.end()) throw no_such_watcher(id);
  const std::shared_ptr<Watcher> watcher = found->second;
  watcher->polled_at = monotonic_now();
  Poll poll(watcher, co_await watcher->polling.lock(),
            [this, key = std::pair(sandbox, id)] { watchers_.erase(key); });
  // The agent answers an empty frame with the events so far, and then `done`.
  co_await watcher->call->end_data();
  for (const guest::Reply& reply : co_await watcher->call->collect(guest::Reply::kEvent))
    poll.events.push_back(file_event_from(reply.event()));
  co_return poll;
}

void GuestWatchers::remove(const SandboxId& sandbox, const std::string& id) {
  if (watchers_.erase({sandbox, id}) == 0) throw no_such_watcher(id);
}

}  // namespace airlock::control
