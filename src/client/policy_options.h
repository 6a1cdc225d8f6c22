// An egress policy, as given by --policy, --allow, --deny, --secret and --ask.
#pragma once

#include <boost/json.hpp>

namespace airlock::client {

struct PolicyOptions {
  std::string file;
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  std::vector<std::string> secrets;
  bool ask = false;

  // Whether one of `secrets` sets that variable.
  [[nodiscard]] bool grants(std::string_view variable) const;
  // Reads the file, if there is one, and adds the other fields' rules to its policy. Throws for an invalid
  // rule.
  [[nodiscard]] boost::json::object document() const;
};

}  // namespace airlock::client
