#include "control/sessions.h"

#include "base/files.h"
#include "crypto/digest.h"

namespace airlock::control {
namespace {

// For a ticket, for a session to be attached to, and for one that has ended.
constexpr auto kSessionGrace = 5min;
// For so long a process waits for a client that has left, before its unread output is dropped.
constexpr auto kReturnAwaited = 30s;
constexpr size_t kMaxSessions = 256;

size_t weight_of(const Session::Chunk& chunk) { return chunk.bytes.size() + sizeof chunk; }

}  // namespace

Session::Reader::~Reader() {
  --session_.readers_;
  session_.deserted_at_ = std::chrono::steady_clock::now();
  session_.read_.notify_all();
}

Session::Ticket Session::issue_ticket(const KeyId& key) {
  constexpr size_t kMaxTickets = 100;
  if (tickets_.size() == kMaxTickets) tickets_.erase(tickets_.begin());
  return tickets_.emplace_back(hex(random_bytes(32)), key, now() + kSessionGrace);
}

std::optional<KeyId> Session::holder_of(std::string_view token) const {
  for (const Ticket& ticket : tickets_) {
    if (equal_in_constant_time(ticket.token, token) && now() < ticket.expires_at) return ticket.key;
  }
  return std::nullopt;
}

void Session::open() {
  opened_ = true;
  changed.notify_all();
}

// The usual one is more than the sockets between here and a client hold, so what a broken connection swallows
// is still kept.
size_t Session::window() const { return *sandbox_bytes_ > 64 * kMiB ? kMiB / 2 : 16 * kMiB; }

void Session::append(FrameKind kind, std::string_view bytes) {
  constexpr size_t kMaxChunk = size_t{64} * 1024;
  do {
    const size_t weight =
        weight_of(journal_.emplace_back(++last_sequence_, kind, std::string(bytes.substr(0, kMaxChunk))));
    bytes.remove_prefix(journal_.back().bytes.size());
    bytes_ += weight;
    unread_bytes_ += weight;
    *sandbox_bytes_ += weight;
  } while (!bytes.empty());
  for (const size_t limit = window(); bytes_ > limit; journal_.pop_front()) {
    const size_t weight = weight_of(journal_.front());
    bytes_ -= weight;
    *sandbox_bytes_ -= weight;
    if (journal_.front().sequence > last_read_) unread_bytes_ -= weight;
  }
  changed.notify_all();
}

const Session::Chunk* Session::read_after(std::int64_t sequence) {
  const auto next = std::ranges::upper_bound(journal_, sequence, {}, &Chunk::sequence);
  if (next == journal_.end()) return nullptr;
  for (auto each = std::ranges::upper_bound(journal_, last_read_, {}, &Chunk::sequence); each <= next; ++each)
    unread_bytes_ -= weight_of(*each);
  last_read_ = std::max(last_read_, next->sequence);
  read_.notify_all();
  return &*next;
}

Task<> Session::await_room() {
  while (unread_bytes_ > kMiB / 4) {
    const Duration patience =
        readers_ > 0 ? Duration(1h) : deserted_at_ + kReturnAwaited - std::chrono::steady_clock::now();
    if (patience <= 0s) co_return;
    co_await async::race(read_.wait(), async::sleep(patience));
  }
}

Sessions::Shared Sessions::add(const SessionId& id, const TenantId& tenant, const SandboxId& sandbox,
                               guest::Request request) {
  const std::vector<Shared> others = of(sandbox);
  if (others.size() >= kMaxSessions) {
    const auto oldest = std::ranges::find_if(others, &Session::ended);
    if (oldest == others.end())
      throw Error(Fault::exhausted,
                  fmt::format("the sandbox has {} sessions open, which is the limit", kMaxSessions));
    forget((*oldest)->id);
  }
  Crowd& crowd = crowds_[sandbox];
  Shared session = sessions_[id] =
      std::make_shared<Session>(id, tenant, sandbox, std::move(request), crowd.bytes);
  crowd.sessions.push_back(session);
  async::detach("a session", attend(session));
  return session;
}

Sessions::Shared Sessions::find(const SessionId& id) const {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : found->second;
}

std::vector<Sessions::Shared> Sessions::of(const SandboxId& sandbox) const {
  const auto found = crowds_.find(sandbox);
  return found == crowds_.end() ? std::vector<Shared>() : found->second.sessions;
}

void Sessions::forget(const SessionId& id) {
  const Shared session = find(id);
  if (!session) return;
  sessions_.erase(id);
  std::erase(crowds_.at(session->sandbox).sessions, session);
  if (crowds_.at(session->sandbox).sessions.empty()) crowds_.erase(session->sandbox);
}

Task<> Sessions::attend(Shared session) {
  session->failure = co_await async::attempt(follow(*session));
  session->ended_at = now();
  session->changed.notify_all();
  const SessionId id = session->id;
  session.reset();
  co_await async::sleep(kSessionGrace);
  forget(id);
}

Task<> Sessions::follow(Session& session) {
  co_await async::within(kSessionGrace, "waiting for a client to attach",
                         session.changed.until([&] { return session.opened(); }));
  for (guest::Request request = session.request;;) {
    const auto error = co_await async::attempt(listen(session, request));
    if (!error) co_return;
    if (!session.pid || (error->fault() != Fault::disconnected && error->fault() != Fault::sandbox_gone &&
                         error->fault() != Fault::unavailable))
      throw Error(*error);
    // A guest that only hangs up must not keep this spinning.
    if (sandboxes_.running(session.sandbox) != nullptr && sandboxes_.under_way(session.sandbox).empty())
      co_await async::sleep(200ms);
    co_await sandboxes_.until_running(session.sandbox);
    session.append(FrameKind::message, {});
    // After a boot, the pid may be another process's.
    if (!request.has_start()) continue;
    const std::string tag = request.start().tag();
    request.mutable_attach()->set_tag(tag);
  }
}

Task<> Sessions::listen(Session& session, guest::Request request) {
  node::GuestCall guest = co_await sandboxes_.call(session.sandbox, request);
  session.pid = (co_await guest.expect(guest::Reply::kStarted)).started().pid();
  if (request.has_start()) sandboxes_.note_start(session.sandbox, session.pid.value_or(0), request.start());
  session.changed.notify_all();
  node::Frame frame;
  while (!(frame = co_await guest.next()).is(guest::Reply::kExited)) {
    if (frame.kind == FrameKind::message) throw node::unexpected_frame();
    session.append(frame.kind, frame.bytes);
    co_await session.await_room();
  }
  session.exit = frame.reply.exited();
  sandboxes_.note_exit(session.sandbox, session.pid.value_or(0), frame.reply.exited());
}

}  // namespace airlock::control
