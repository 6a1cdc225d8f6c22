// Makes a guest's programs trust the gateway's CA with no setting. The host only supplies the certificates.
//
// A root is a directory that programs see as /: the guest's own, a container's, or the template that a build
// step runs in. Each root gets the same treatment:
//
//   system_stores.h   the distribution's CA files, and the CA variables for each way of becoming a user
//   launch.h          the store of a JDK or a browser, at the moment when that program is run
//   runtime_wrapper.h all of this for each container, and the variables in its environment
//
// Any root but the guest's own may become an image, which must not trust the gateway wherever it goes. So the
// changes to such a root are recorded, and undone afterwards.
//
// This is a convenience and not a control: the gateway does not depend on anything in the guest. A store that
// cannot be changed is skipped, and its clients then refuse the gateway's certificate.
#pragma once

#include "base/process.h"

namespace airlock::guest {

// `own_variables` names the variables that the root's image sets itself. Returns why each skipped store was
// skipped.
std::vector<std::string> add_authorities(const fs::path& root, const Arguments& own_variables);
// Does nothing if no change to that root is on record.
void remove_authorities(const fs::path& root);

}  // namespace airlock::guest
