#include "gateway/credentials/url_placeholder.h"

#include <fmt/format.h>

#include "base/text.h"
#include "net/http/request_target.h"
#include "policy/paths.h"

namespace airlock::gateway {
namespace {

// A colon is kept, because tokens such as Telegram's have one, and not every server decodes its paths.
std::string encoded_for_path(std::string_view value) {
  std::vector<std::string> pieces;
  for (const std::string_view piece : split(value, ':')) pieces.push_back(http::percent_encode(piece));
  return fmt::to_string(fmt::join(pieces, ":"));
}

bool swap_in_path(CredentialsUsed& credentials, const policy::SecretGrant& grant, std::string& path) {
  const size_t mark = grant.path.find("{}");
  if (mark == std::string::npos) return false;
  const std::string expected = grant.path.substr(0, mark) + grant.placeholder + grant.path.substr(mark + 2);
  if (!policy::lies_under(path, expected)) return false;
  if (!policy::is_regular_path(path))
    throw Refused(reason::kAmbiguousPath, "its path has a credential, and can be read in several ways");
  path.replace(mark, grant.placeholder.size(), encoded_for_path(credentials.value_of(grant.secret)));
  return true;
}

bool swap_in_query(CredentialsUsed& credentials, const policy::SecretGrant& grant, const std::string& name,
                   std::string& query) {
  const std::string ours = name + "=" + grant.placeholder;
  const auto pairs = split(query, '&');
  const auto found = std::ranges::find(pairs, ours);
  if (found == pairs.end()) return false;
  // An origin would use one of the two, and may keep the other as data.
  const auto has_the_name = [&](std::string_view pair) {
    return equal_ignoring_case(policy::decoded(split_once(pair, '=').first), name);
  };
  if (std::ranges::count_if(pairs, has_the_name) > 1)
    throw Refused(reason::kCredential, "its query has " + in_quotes(name) + " more than once");
  query.replace(static_cast<size_t>(found->data() - query.data()), ours.size(),
                name + "=" + http::percent_encode(credentials.value_of(grant.secret)));
  return true;
}

}  // namespace

bool swap_placeholders_in_target(CredentialsUsed& credentials, std::string& target) {
  const size_t mark = std::min(target.find('?'), target.size());
  std::string path = target.substr(0, mark);
  std::string query = target.substr(std::min(mark + 1, target.size()));
  bool swapped = false;
  for (const policy::SecretGrant& grant : credentials.policy().grants) {
    if (!credentials.applies(grant)) continue;
    swapped = swap_in_path(credentials, grant, path) || swapped;
    for (const std::string& name : grant.query)
      swapped = swap_in_query(credentials, grant, name, query) || swapped;
  }
  if (swapped) target = mark == target.size() ? path : path + "?" + query;
  return swapped;
}

}  // namespace airlock::gateway
