// Directories as tar streams.
#include "api/v1/handlers.h"

namespace airlock::api::v1 {

Task<json::value> read_archive(Call& call) {
  co_await call.enter_sandbox_or_volume();
  control::GuestArchives& archives = call.control.archives;
  control::AttachedProcess tar = co_await call.while_client_waits(
      archives.start_packing(call.guest(), call.target.parameter("path").value_or("")));
  call.audit_now();
  co_await call.while_client_waits(archives.read_archive(tar, [&](std::string_view piece) {
    if (!call.exchange.begun()) {
      call.exchange.begin({200,
                           {{"Content-Type", "application/x-tar"},
                            {"Content-Disposition", "attachment"},
                            {"X-Content-Type-Options", "nosniff"}}});
    }
    return call.exchange.write(piece);
  }));
  if (!call.exchange.begun()) throw Error(ErrorCode::conflict, "the sandbox's tar wrote nothing");
  co_await call.exchange.finish();
  co_return nullptr;
}

Task<json::value> write_archive(Call& call) {
  co_await call.enter_sandbox_or_volume();
  std::uint64_t bytes = 0;
  const auto read_and_count = [&]() -> Task<std::string_view> {
    const std::string_view piece = co_await call.exchange.read_upload();
    if (!piece.empty()) call.audit_detail("bytes", bytes += piece.size());
    co_return piece;
  };
  co_await call.control.archives.unpack(call.guest(), call.target.parameter("path").value_or(""),
                                        read_and_count, [&] { return call.fail_on_disconnect(); });
  co_return done();
}

}  // namespace airlock::api::v1
