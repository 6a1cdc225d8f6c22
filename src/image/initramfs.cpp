#include "image/initramfs.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/embedded.h"
#include "base/error.h"
#include "base/files.h"

AIRLOCK_EMBEDDED(agent_program)

namespace airlock::image {

// The kernel unpacks any number of concatenated archives.
std::string make_initramfs(const fs::path& modules_archive, GuestRole role) {
  std::string bytes(agent_program().size() + 65536, '\0');
  size_t used = 0;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_pathname(entry.get(), "init");
  archive_entry_set_mode(entry.get(), AE_IFREG | 0755);
  archive_entry_set_nlink(entry.get(), 1);
  archive_entry_set_size(entry.get(), std::ssize(agent_program()));
  const auto mark_as_builder = [&] {
    archive_entry_set_pathname(entry.get(), "builder");
    archive_entry_set_size(entry.get(), 0);
    return archive_write_header(writer.get(), entry.get());
  };
  if (archive_write_set_format_cpio_newc(writer.get()) != ARCHIVE_OK ||
      archive_write_open_memory(writer.get(), bytes.data(), bytes.size(), &used) != ARCHIVE_OK ||
      archive_write_header(writer.get(), entry.get()) != ARCHIVE_OK ||
      archive_write_data(writer.get(), agent_program().data(), agent_program().size()) < 0 ||
      ((role == GuestRole::builder || role == GuestRole::volume) && mark_as_builder() != ARCHIVE_OK) ||
      archive_write_close(writer.get()) != ARCHIVE_OK) {
    throw Error(ErrorCode::internal,
                std::string("cannot pack the agent: ") + archive_error_string(writer.get()));
  }
  bytes.resize(used);
  return read_file(modules_archive) + bytes;
}

}  // namespace airlock::image
