#include "gateway/redactor.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json.hpp>
#include <cstring>

#include "crypto/base64.h"

namespace airlock::gateway {
namespace {

// Shorter patterns would match by chance.
constexpr size_t kShortestPattern = 4;
constexpr size_t kSampleBytes = sizeof(std::uint64_t);

std::string replaced(std::string_view text, char old, std::string_view replacement) {
  std::string result;
  for (const char c : text) result += c == old ? replacement : std::string_view(&c, 1);
  return result;
}

// The base64 characters that depend only on the secret, when `lead` bytes precede it in a group of three.
std::string base64_core(const std::string& secret, size_t lead) {
  const size_t first = (lead * 8 + 5) / 6;
  return base64_encode(std::string(lead, '\0') + secret)
      .substr(first, (lead + secret.size()) * 8 / 6 - first);
}

std::string percent_encoded(std::string_view text, std::string_view kept, bool upper) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || kept.find(c) != std::string_view::npos;
    result += plain ? std::string(1, c) : upper ? fmt::format("%{:02X}", byte) : fmt::format("%{:02x}", byte);
  }
  return result;
}

std::uint64_t sample_at(std::string_view text, size_t place) {
  std::uint64_t sample = 0;
  std::memcpy(&sample, &text[place], sizeof sample);
  return sample;
}

// Fibonacci hashing, to 16 bits.
size_t hash_of(std::uint64_t sample) { return sample * 0x9E3779B97F4A7C15 >> 48U; }

}  // namespace

void Redactor::Patterns::add(const std::string& text) {
  if (!texts.insert(text).second) return;
  stride = std::min(stride, text.size() < kSampleBytes ? 0 : text.size() - kSampleBytes + 1);
  for (size_t place = 0; place < stride; ++place) {
    samples.insert(sample_at(text, place));
    hashes.set(hash_of(sample_at(text, place)));
  }
}

// Wherever a pattern occurs, one of the sampled positions is within its first `stride` bytes.
bool Redactor::Patterns::may_be_in(std::string_view text) const {
  if (stride < kSampleBytes) return true;
  for (size_t place = 0; place + kSampleBytes <= text.size(); place += stride) {
    const std::uint64_t sample = sample_at(text, place);
    if (hashes[hash_of(sample)] && samples.contains(sample)) return true;
  }
  return false;
}

size_t Redactor::Patterns::partial_match_length(std::string_view text) const {
  size_t longest = 0;
  for (const std::string_view pattern : texts) {
    for (size_t size = std::min(pattern.size() - 1, text.size()); size > longest; --size) {
      if (text.ends_with(pattern.substr(0, size))) longest = size;
    }
  }
  return longest;
}

void Redactor::hide(const Secret& secret) {
  const std::string& value = secret.reveal();
  if (value.size() < kShortestPattern) return;
  if (patterns_.use_count() != 1) patterns_ = std::make_shared<Patterns>(patterns_ ? *patterns_ : Patterns{});
  std::set<std::string> forms = {value};
  for (size_t lead = 0; lead < 3; ++lead) {
    const std::string core = base64_core(value, lead);
    forms.insert({core, replaced(replaced(core, '+', "-"), '/', "_")});
  }
  for (const std::string& form : forms) {
    const std::string quoted = serialize(boost::json::value(form));
    const std::string escaped = quoted.substr(1, quoted.size() - 2);
    for (const std::string& text : {form, escaped, replaced(escaped, '/', "\\/")}) patterns_->add(text);
    // The sets of characters that Python, JavaScript and HTML forms leave unescaped.
    for (const std::string_view kept : {"-._~", "-._~:", "-._~/", "-._~!*'()", "-._* ", "-._~ ", ""}) {
      for (const bool upper : {true, false})
        patterns_->add(replaced(percent_encoded(form, kept, upper), ' ', "+"));
    }
  }
}

void Redactor::mask(std::string_view original, std::string& output) const {
  if (!active() || !patterns_->may_be_in(original)) return;
  const size_t gone = original.size() - output.size();
  for (const std::string& pattern : patterns_->texts) {
    const char* at = original.data();
    while ((at = static_cast<const char*>(::memmem(at, static_cast<size_t>(original.end() - at),
                                                   pattern.data(), pattern.size()))) != nullptr) {
      const auto begin = static_cast<size_t>(at++ - original.data());
      for (size_t i = std::max(begin, gone); i < begin + pattern.size(); ++i) output[i - gone] = '*';
    }
  }
}

std::string Redactor::mask_whole(std::string_view text) const {
  std::string output(text);
  mask(text, output);
  return output;
}

std::string_view Redactor::mask_piece(std::string_view piece) {
  if (!active() ||
      (partial_match_.empty() && !patterns_->may_be_in(piece) && patterns_->partial_match_length(piece) == 0))
    return piece;
  output_.assign(std::exchange(held_, {})).append(piece);
  const std::string original = std::exchange(partial_match_, {}).append(piece);
  mask(original, output_);

  const size_t partial = patterns_->partial_match_length(original);
  partial_match_ = original.substr(original.size() - partial);
  if (partial >= kShortestPattern) held_ = output_.substr(output_.size() - std::min(partial, output_.size()));
  return std::string_view(output_).substr(0, output_.size() - held_.size());
}

}  // namespace airlock::gateway
