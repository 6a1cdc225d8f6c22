#include "guest/trust/trust.h"

#include "base/files.h"
#include "base/guest_paths.h"
#include "guest/trust/root.h"
#include "guest/trust/root_registry.h"
#include "guest/trust/system_stores.h"

namespace airlock::guest {

std::vector<std::string> add_authorities(const fs::path& root_path, const Arguments& own_variables) {
  const Root root(root_path);
  const Authorities authorities = Authorities::read();
  const std::string guest_bundle = read_file_if_present(guest_path::kBundle).value_or(authorities.pem);
  if (!root.is_guests()) register_root(root_path);
  return root.edit(
      [&](FileEditor& editor) { add_to_system_stores(editor, authorities, guest_bundle, own_variables); });
}

void remove_authorities(const fs::path& root_path) {
  const Root root(root_path);
  const auto journal = read_file_if_present(root.journal());
  if (!journal) return;
  const Authorities authorities = Authorities::read();
  root.edit([&](FileEditor& editor) {
    remove_links_to_authorities(editor);
    FileEditor::undo(*journal);
    remove_copies_of_authorities(editor, authorities);
  });
  // The runtime of a rootless container cannot remove its journal.
  overwrite_file(root.journal(), "");
  std::error_code denied;
  fs::remove(root.journal(), denied);
}

}  // namespace airlock::guest
