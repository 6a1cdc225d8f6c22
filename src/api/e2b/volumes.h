// E2B's routes for volumes. Those for a volume's content take its token in place of an API key.
#pragma once

#include "api/e2b/call.h"

namespace airlock::api::e2b {

Task<> create_volume(Call& call);
Task<> list_volumes(Call& call);
Task<> get_volume(Call& call);
Task<> delete_volume(Call& call);

// Authenticates the request as the key that the token of the volume in its path was issued to.
void check_volume_token(Call& call);

Task<> read_volume_file(Call& call);
Task<> write_volume_file(Call& call);
Task<> list_volume_directory(Call& call);
Task<> make_volume_directory(Call& call);
Task<> stat_volume_path(Call& call);
Task<> update_volume_path(Call& call);
Task<> remove_volume_path(Call& call);

}  // namespace airlock::api::e2b
