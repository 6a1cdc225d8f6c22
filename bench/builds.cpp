#include "bench/builds.h"

#include "bench/filesystem.h"
#include "bench/samples.h"
#include "client/templates.h"
#include "config/data_dir.h"

namespace airlock::bench {

Task<> wait_for_build(E2bClient& client, std::string build_id) {
  return client::follow_build(client, std::move(build_id), [](std::string_view /*line*/) {});
}

Task<Duration> time_build(E2bClient& client, std::string name, json::object request) {
  const auto began = Clock::now();
  co_await wait_for_build(client, co_await client::start_build(client, std::move(name), std::move(request)));
  co_return Clock::now() - began;
}

Task<Duration> time_build_on_base(E2bClient& client, std::string name, std::string command) {
  const auto began = Clock::now();
  const json::value announced = co_await client.request("POST", "/v3/templates", {{"name", name}});
  const json::object step = {{"type", "RUN"}, {"args", json::array(1, json::value(command))}};
  const std::string build_id = client::text_at(announced, "buildID");
  co_await client.request(
      "POST", fmt::format("/v2/templates/{}/builds/{}", client::text_at(announced, "templateID"), build_id),
      {{"fromTemplate", "base"}, {"steps", json::array(1, step)}});
  co_await wait_for_build(client, "bld_" + build_id);
  co_return Clock::now() - began;
}

double used_bytes_of(const fs::path& root) {
  flush_and_trim(root);
  const fs::space_info space = fs::space(root);
  // The reserve for a full disk holds no data.
  std::error_code absent;
  const std::uintmax_t reserve = fs::file_size(DataDir(root / "data").store() / "reserve", absent);
  return static_cast<double>(space.capacity - space.free - (absent ? 0 : reserve));
}

}  // namespace airlock::bench
