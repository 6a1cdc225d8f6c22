#include "guest/identity.h"

#include <linux/random.h>
#include <sys/ioctl.h>

#include <array>
#include <ctime>
#include <mutex>

#include "base/text.h"
#include "guest/cache_reclaim.h"
#include "guest/freezer.h"
#include "guest/init_system.h"
#include "guest/volume_mounts.h"

namespace airlock::guest {
namespace {

std::mutex defaults_mutex;
std::shared_ptr<const Init> current_defaults = std::make_shared<Init>();

// Adding entropy alone would leave the generator on the snapshot's key for up to a minute.
void reseed(std::string_view entropy) {
  // The layout of the kernel's rand_pool_info.
  struct {
    int bits = 256;
    int size = 32;
    std::array<char, 32> bytes{};
  } seed;
  if (entropy.size() != seed.bytes.size()) throw Error(ErrorCode::invalid_argument, "a seed is 32 bytes");
  entropy.copy(seed.bytes.data(), seed.bytes.size());
  const Fd device = Fd::open("/dev/urandom", O_WRONLY);
  check(::ioctl(device.get(), RNDADDENTROPY, &seed), "add entropy");
  check(::ioctl(device.get(), RNDRESEEDCRNG), "reseed the random generator");
}

void set_clock(std::int64_t unix_nanos) {
  const timespec time{.tv_sec = unix_nanos / 1'000'000'000, .tv_nsec = unix_nanos % 1'000'000'000};
  check(::clock_settime(CLOCK_REALTIME, &time), "set the clock");
}

}  // namespace

void send_hello(const Call& call) {
  Reply reply;
  reply.mutable_hello()->set_version(VERSION);
  call.send(reply);
}

void initialize_guest(const Call& call, const Init& init) {
  set_clock(init.unix_nanos());
  reseed(init.entropy());
  call.drop_all_others();
  auto defaults = std::make_shared<Init>(init);
  defaults->clear_entropy();
  {
    const std::scoped_lock lock(defaults_mutex);
    current_defaults = std::move(defaults);
  }
  if (init.reclaim_cache()) enable_cache_reclaim();
  detach_other_volumes(init.volumes());
  thaw_processes();
  start_init_system();
  call.send_done();
}

void resume_after_pause(const Call& call, const Thaw& thaw) {
  set_clock(thaw.unix_nanos());
  thaw_processes();
  call.send_done();
}

Caller Caller::named(const std::string& name) {
  std::unique_lock lock(defaults_mutex);
  const auto defaults = current_defaults;
  lock.unlock();
  const std::string& chosen = name.empty() ? defaults->default_user() : name;
  return {find_user(chosen.empty() ? "root" : chosen), defaults};
}

fs::path Caller::resolve(std::string_view path) const {
  if (path.find('\0') != std::string_view::npos) {
    throw Error(ErrorCode::invalid_argument, "the path " + in_quotes(path) + " holds a NUL byte");
  }
  if (path.empty()) path = defaults->workdir();
  if (path == "~") path = "";
  const std::string relative = path.starts_with("~/") ? "." + std::string(path.substr(1)) : std::string(path);
  const fs::path clean = ("/" / fs::path(user.home) / relative).lexically_normal();
  return clean.has_filename() ? clean : clean.parent_path();
}

}  // namespace airlock::guest
