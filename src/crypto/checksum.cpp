#include "crypto/checksum.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
#ifdef __x86_64__
// Redirects the calls to versions that use the widest vectors that the processor has.
#include <xxh_x86dispatch.h>
#endif

#include <bit>

#include "base/files.h"
#include "base/text.h"

namespace airlock {
namespace {

static_assert(std::endian::native == std::endian::little);

std::string text_of(XXH128_hash_t hash) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, hash);
  return hex({reinterpret_cast<const char*>(&canonical), sizeof canonical});
}

}  // namespace

std::string checksum_of(std::string_view bytes) { return text_of(XXH3_128bits(bytes.data(), bytes.size())); }

std::string checksum_of_pages(const Fd& file) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for_each_nonzero_page(file, [&](std::uint64_t offset, std::string_view page) {
    XXH3_128bits_update(&state, &offset, sizeof offset);
    XXH3_128bits_update(&state, page.data(), page.size());
  });
  return text_of(XXH3_128bits_digest(&state));
}

}  // namespace airlock
