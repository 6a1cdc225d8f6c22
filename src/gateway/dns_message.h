// A guest's DNS query, and the replies that the gateway writes itself.
#pragma once

#include <arpa/nameser.h>

#include "policy/address.h"

namespace airlock::gateway {

struct Question {
  // The query's header and its one question, which begin the reply too.
  std::string opening;
  std::string name;
  int type;
};

// Nothing unless it is a standard query with one question.
std::optional<Question> parse_question(std::string_view query);

enum class Fit : bool { whole, truncated };

std::string reply_to(const Question& question, ns_rcode code, std::optional<policy::Address> address = {},
                     Fit fit = Fit::whole);

}  // namespace airlock::gateway
