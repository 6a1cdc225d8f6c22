#include "gateway/filters/audit.h"

namespace airlock::gateway {

RequestAudit::RequestAudit(const Context& context, const GuestRequest& guest)
    : context_(context),
      subject_{.kind = egress::Record::REQUEST,
               .host = text_of(guest.connection.destination.host),
               .port = guest.connection.destination.port,
               .protocol = guest.connection.protocol(),
               .method = guest.channel.request().method} {}

void RequestAudit::identify(const NormalizedRequest& request) {
  subject_.host = text_of(request.destination.host);
  subject_.path = request.path();
}

}  // namespace airlock::gateway
