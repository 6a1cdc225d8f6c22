#include "guest/trust/program_stores.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/json.hpp>

#include "base/error.h"
#include "base/guest_paths.h"
#include "guest/accounts.h"
#include "guest/trust/java_keystore.h"

namespace airlock::guest {
namespace {

// Any user can make the agent do this work, so it gives up root before it touches what a user controls. Raw
// system calls change only this thread. The real uid stays root's, or the user could signal the agent.
void give_up_root(uid_t uid, gid_t gid) {
  if (::geteuid() != 0) return;
  check(::syscall(SYS_setgroups, 0, nullptr), "drop the groups");
  check(::syscall(SYS_setresgid, -1, gid, -1), "change the group");
  check(::syscall(SYS_setresuid, -1, uid, -1), "change the user");
}

struct stat file_status(const fs::path& path) {
  struct stat status{};
  check(::stat(path.c_str(), &status), "inspect " + path.string());
  return status;
}

// Acts as the directory's owner, unless others could have put files in it.
void enter_directory(const fs::path& directory, const Launch& launch) {
  fs::current_path(directory);
  const struct stat status = file_status(".");
  const bool is_shared =
      (status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && status.st_gid != 0);
  give_up_root(is_shared ? launch.uid : status.st_uid, is_shared ? launch.gid : status.st_gid);
}

// The JDK prefers `jssecacerts` to `cacerts`, so its own file stays as it is. The copy is made again at each
// launch, and so follows keytool's changes.
void update_java_store(FileEditor& editor, const Authorities& authorities, const Launch& launch) {
  const fs::path home = launch.program.parent_path().parent_path();
  enter_directory(home / (fs::exists(home / "jre/lib/security") ? "jre/lib/security" : "lib/security"),
                  launch);
  const fs::path copy = "airlock-cacerts";
  const fs::path preferred = "jssecacerts";
  // The copy gets this time. With any other, a user has written to it, and it is theirs.
  const fs::file_time_type unchanged = std::chrono::file_clock::from_sys(std::chrono::sys_seconds());
  const bool is_linked = fs::is_symlink(preferred) && fs::read_symlink(preferred) == copy;
  if (fs::exists(preferred) && (!is_linked || fs::last_write_time(copy) != unchanged)) return;
  const std::string keystore =
      keystore_with(read_regular_file("cacerts").value_or(""), authorities.certificates);
  if (!is_linked) editor.link(preferred, copy);
  editor.put(copy, keystore);
  fs::last_write_time(copy, unchanged);
}

// Chromium reads the user's NSS database. That database is told to load the host's too, and is not changed.
void update_chromium_store(FileEditor& editor, const Authorities& authorities, const Launch& launch) {
  if (authorities.nss_database.empty()) return;
  editor.put(guest_path::kNssDatabase, authorities.nss_database);
  give_up_root(launch.uid, launch.gid);
  const std::string shared = fs::path(guest_path::kNssDatabase).parent_path();
  const auto update_home = [&](const fs::path& home) {
    // Recent releases use the second place unless the first exists.
    const fs::path first = home / ".pki/nssdb";
    const auto data = launch.environment.find("XDG_DATA_HOME");
    const fs::path second =
        (data == launch.environment.end() ? home / ".local/share" : fs::path(data->second)) / "pki/nssdb";
    editor.append((!fs::exists(first) && fs::exists(second) ? second : first) / "pkcs11.txt",
                  "library=libsoftokn3.so\nname=Airlock\nparameters=configdir='sql:" + shared +
                      "' tokenDescription='Airlock' flags=readOnly,noKeyDB,noModDB\n\n",
                  0600);
  };
  editor.attempt([&] { update_home(find_user(std::to_string(launch.uid)).home); });
  // The caller may be about to change HOME, as sudo does, so another user's home is left alone.
  const auto home = launch.environment.find("HOME");
  if (home == launch.environment.end() || home->second == "/") return;
  const struct stat status = file_status(home->second);
  if (status.st_uid == launch.uid || (status.st_mode & S_IWOTH) != 0) update_home(home->second);
}

// Firefox reads only the first certificate of a file.
std::vector<std::string> put_certificate_files(FileEditor& editor, const Authorities& authorities) {
  std::vector<std::string> paths;
  for (const Authority& each : authorities.certificates) {
    paths.push_back(
        fs::path(guest_path::kFirefoxPolicies).replace_filename(std::to_string(paths.size()) + ".pem"));
    editor.put(paths.back(), each.pem);
  }
  return paths;
}

void add_to_firefox_policies(FileEditor& editor, const fs::path& file,
                             const std::vector<std::string>& paths) {
  boost::json::value document = boost::json::parse(read_regular_file(file).value_or("{}"));
  const auto member = [](boost::json::value& parent, const char* name,
                         const boost::json::value& otherwise) -> boost::json::value& {
    return parent.as_object().emplace(name, otherwise).first->value();
  };
  const boost::json::value empty = boost::json::object();
  boost::json::array& listed = member(member(member(document, "policies", empty), "Certificates", empty),
                                      "Install", boost::json::array())
                                   .as_array();
  for (const std::string& path : paths) {
    if (std::ranges::count(listed, boost::json::value(path)) == 0) listed.emplace_back(path);
  }
  editor.put(file, serialize(document) + "\n");
}

// Firefox makes a database for each profile, so it gets an enterprise policy, in the one file that it will
// read.
void update_firefox_store(FileEditor& editor, const Authorities& authorities, const Launch& launch) {
  if (!fs::exists(launch.program.parent_path() / "libxul.so")) return;
  const std::vector<std::string> paths = put_certificate_files(editor, authorities);
  fs::path file = "/etc/firefox/policies/policies.json";
  if (!fs::exists(file)) {
    enter_directory(launch.program.parent_path(), launch);
    file = "distribution/policies.json";
  }
  add_to_firefox_policies(editor, file, paths);
}

using StoreUpdate = void (*)(FileEditor&, const Authorities&, const Launch&);

StoreUpdate store_update_for(std::string_view file_name) {
  constexpr std::array kChromium = {"chrome",
                                    "chromium",
                                    "chromium-browser",
                                    "chromium-headless-shell",
                                    "chrome-headless-shell",
                                    "headless_shell",
                                    "msedge",
                                    "brave",
                                    "electron"};
  constexpr std::array kFirefox = {"firefox", "firefox-bin", "firefox-esr"};
  if (file_name == "java") return update_java_store;
  if (std::ranges::count(kChromium, file_name) > 0) return update_chromium_store;
  return std::ranges::count(kFirefox, file_name) > 0 ? update_firefox_store : nullptr;
}

}  // namespace

void put_firefox_policies(FileEditor& editor, const Authorities& authorities) {
  add_to_firefox_policies(editor, guest_path::kFirefoxPolicies, put_certificate_files(editor, authorities));
}

bool has_own_store(const fs::path& program) {
  return store_update_for(program.filename().native()) != nullptr;
}

void update_own_store(FileEditor& editor, const Authorities& authorities, const Launch& launch) {
  // There, the user decides what is mounted at each path.
  if (launch.is_in_user_namespace) give_up_root(launch.uid, launch.gid);
  if (const StoreUpdate update = store_update_for(launch.program.filename().native()))
    update(editor, authorities, launch);
}

}  // namespace airlock::guest
