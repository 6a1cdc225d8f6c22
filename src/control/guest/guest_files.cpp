#include "control/guest/guest_files.h"

#include "control/guest/agent_protocol.h"

namespace airlock::control {
namespace {

Task<FileEntry> ask_for_entry(SandboxRegistry& registry, GuestTarget target, guest::Request request) {
  const guest::Reply reply =
      co_await ask_agent(registry, std::move(target), std::move(request), guest::Reply::kEntry);
  co_return file_entry_from(reply.entry());
}

}  // namespace

Task<std::string_view> FileReader::read() { return call_->next_data(); }

Task<FileEntry> PendingWrite::wait() {
  co_return file_entry_from((co_await call_->expect(guest::Reply::kEntry)).entry());
}

Task<FileEntry> GuestFiles::stat(GuestTarget target, std::string path) {
  guest::Request request;
  request.mutable_stat()->set_path(std::move(path));
  return ask_for_entry(registry_, std::move(target), std::move(request));
}

Task<std::vector<FileEntry>> GuestFiles::list(GuestTarget target, std::string path, std::uint32_t depth) {
  guest::Request request;
  request.mutable_list()->set_path(std::move(path));
  request.mutable_list()->set_depth(depth);
  const AgentCallPtr call = co_await call_agent(registry_, std::move(target), std::move(request));
  std::vector<FileEntry> entries;
  for (const guest::Reply& reply : co_await call->collect(guest::Reply::kEntry))
    entries.push_back(file_entry_from(reply.entry()));
  co_return entries;
}

Task<FileEntry> GuestFiles::make_directory(GuestTarget target, std::string path) {
  guest::Request request;
  request.mutable_make_dir()->set_path(std::move(path));
  return ask_for_entry(registry_, std::move(target), std::move(request));
}

Task<FileEntry> GuestFiles::move(GuestTarget target, std::string source, std::string destination) {
  guest::Request request;
  request.mutable_move()->set_source(std::move(source));
  request.mutable_move()->set_destination(std::move(destination));
  return ask_for_entry(registry_, std::move(target), std::move(request));
}

Task<FileEntry> GuestFiles::set_attributes(GuestTarget target, std::string path) {
  guest::Request request;
  request.mutable_set_attributes()->set_path(std::move(path));
  return ask_for_entry(registry_, std::move(target), std::move(request));
}

Task<> GuestFiles::remove(GuestTarget target, std::string path) {
  guest::Request request;
  request.mutable_remove()->set_path(std::move(path));
  co_await ask_agent(registry_, std::move(target), std::move(request), guest::Reply::kDone);
}

Task<FileReader> GuestFiles::open(GuestTarget target, ReadSpec spec) {
  guest::Request request;
  request.mutable_read()->set_path(std::move(spec.path));
  request.mutable_read()->set_offset(spec.offset);
  if (spec.length) request.mutable_read()->set_length(*spec.length);
  AgentCallPtr call = co_await call_agent(registry_, std::move(target), std::move(request));
  const auto opened = (co_await call->expect(guest::Reply::kOpened)).opened();
  co_return FileReader(std::move(call), opened.has_size() ? std::optional(opened.size()) : std::nullopt);
}

Task<PendingWrite> GuestFiles::write(GuestTarget target, WriteSpec spec, http::BodySource content) {
  guest::Request request;
  request.mutable_write()->set_path(std::move(spec.path));
  request.mutable_write()->set_xattr_prefix(std::move(spec.xattr_prefix));
  node::add_variables(*request.mutable_write()->mutable_xattrs(), spec.xattrs);
  // The first chunk is read before the call, so that a body that is invalid from its start creates no
  // directory.
  std::string_view chunk = co_await content();
  AgentCallPtr call = co_await call_agent(registry_, std::move(target), std::move(request));
  for (; !chunk.empty(); chunk = co_await content()) co_await call->send_data(chunk);
  co_await call->end_data();
  co_return PendingWrite(std::move(call));
}

}  // namespace airlock::control
