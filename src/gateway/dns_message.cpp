#include "gateway/dns_message.h"

#include <resolv.h>

#include <cstring>

namespace airlock::gateway {
namespace {

constexpr std::uint32_t kTimeToLive = 30;

}  // namespace

std::optional<Question> parse_question(std::string_view query) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(query.data());
  ns_msg message{};
  ns_rr record{};
  if (::ns_initparse(bytes, static_cast<int>(query.size()), &message) < 0 ||
      ns_msg_count(message, ns_s_qd) != 1 || ::ns_msg_getflag(message, ns_f_qr) != 0 ||
      ::ns_msg_getflag(message, ns_f_opcode) != ns_o_query ||
      ::ns_parserr(&message, ns_s_qd, 0, &record) < 0 || ns_rr_class(record) != ns_c_in) {
    return std::nullopt;
  }
  const auto name_size = static_cast<size_t>(::dn_skipname(bytes + NS_HFIXEDSZ, bytes + query.size()));
  return Question{std::string(query.substr(0, NS_HFIXEDSZ + name_size + NS_QFIXEDSZ)), ns_rr_name(record),
                  ns_rr_type(record)};
}

std::string reply_to(const Question& question, ns_rcode code, std::optional<policy::Address> address,
                     Fit fit) {
  std::string reply = question.opening;
  HEADER asked{};
  std::memcpy(&asked, reply.data(), sizeof asked);
  HEADER header{};
  header.id = asked.id;
  header.rd = asked.rd;
  header.qr = header.ra = 1;
  header.tc = fit == Fit::truncated ? 1 : 0;
  header.rcode = code;
  header.qdcount = htons(1);
  header.ancount = htons(address ? 1 : 0);
  std::memcpy(reply.data(), &header, sizeof header);
  if (!address) return reply;

  std::array<unsigned char, NS_INT16SZ + NS_RRFIXEDSZ + NS_INADDRSZ> answer{};
  // Its name is a pointer to the question's.
  ::ns_put16(0xC000U | NS_HFIXEDSZ, answer.data());
  ::ns_put16(ns_t_a, &answer[2]);
  ::ns_put16(ns_c_in, &answer[4]);
  ::ns_put32(kTimeToLive, &answer[6]);
  ::ns_put16(NS_INADDRSZ, &answer[10]);
  ::ns_put32(address->number(), &answer[12]);
  return reply.append(answer.begin(), answer.end());
}

}  // namespace airlock::gateway
