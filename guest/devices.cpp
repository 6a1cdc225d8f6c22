#include "guest/devices.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace airlock::guest {
namespace {

// Debian, Fedora and Alpine agree on these numbers.
constexpr gid_t kTtyGroup = 5;
constexpr gid_t kDiskGroup = 6;

// Each line of modules.devname is "MODULE NAME cMAJOR:MINOR".
void create_static_nodes(const fs::path& module_tree) {
  const std::string list = read_file(module_tree / "modules.devname");
  for (const std::string_view line : split(list, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() != 3 || !fields[2].starts_with('c')) continue;
    const fs::path node = fs::path("/dev") / fields[1];
    const auto [first, second] = split_once(fields[2].substr(1), ':');
    const dev_t number =
        makedev(parse_number<unsigned>(first).value_or(0), parse_number<unsigned>(second).value_or(0));
    fs::create_directories(node.parent_path());
    if (!fs::exists(node)) check(::mknod(node.c_str(), S_IFCHR | 0600, number), "create " + node.string());
  }
}

void set_access(const char* node, mode_t mode, gid_t group = 0) {
  check(::chown(node, 0, group), std::string("set the group of ") + node);
  check(::chmod(node, mode), std::string("set the mode of ") + node);
}

}  // namespace

void set_up_devices(const fs::path& module_tree) {
  create_static_nodes(module_tree);
  set_access("/dev/fuse", 0666);
  set_access("/dev/net/tun", 0666);
  set_access("/dev/autofs", 0644);
  set_access("/dev/loop-control", 0660, kDiskGroup);
  set_access("/dev/tty", 0666, kTtyGroup);
  set_access("/dev/ptmx", 0666, kTtyGroup);
}

}  // namespace airlock::guest
