// `airlock cp`
#include "cli/command_list.h"
#include "cli/connect.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "client/copy/copy.h"
#include "client/volumes.h"
#include "command_line/flags.h"

namespace airlock::cli {
namespace {

struct CopyOptions {
  std::string source;
  std::string destination;
  std::string user;
  Arguments included;
};

// PATH, ID:PATH or volume:NAME/PATH.
struct CopyArgument {
  // As in Docker, a colon after a slash is part of a local path.
  static CopyArgument parse(const std::string& text) {
    if (text.empty() || text == "-")
      throw Error(ErrorCode::invalid_argument,
                  "`airlock cp` takes paths; for a stream, use `airlock exec -i`");
    const size_t colon = text.find(':');
    if (colon == std::string::npos || colon == 0 || text.find('/') < colon) return {"", text};
    // `volume:` and `volume:/PATH` name no volume, so they are in a sandbox of that name.
    const auto [volume, path] = split_once(std::string_view(text).substr(colon + 1), '/');
    if (text.starts_with("volume:") && !volume.empty())
      return {"", path.empty() ? "/." : "/" + std::string(path), std::string(volume)};
    return {text.substr(0, colon), colon + 1 == text.size() ? "." : text.substr(colon + 1)};
  }

  [[nodiscard]] bool is_local() const { return sandbox.empty() && volume.empty(); }

  std::string sandbox;
  std::string path;
  std::string volume;
};

client::RemoteFiles files_at(client::ApiClient& api, const CopyArgument& remote, const std::string& user) {
  if (remote.volume.empty())
    return {api, client::block_on(client::resolve_sandbox(api, remote.sandbox)), user};
  if (!user.empty())
    throw Error(ErrorCode::invalid_argument, "--user is for a sandbox, and a volume has no users");
  return client::RemoteFiles::of_volume(api, client::block_on(client::get_volume(api, remote.volume)).name);
}

int copy_files(const ServerLocation& server, const CopyOptions& options) {
  const CopyArgument source = CopyArgument::parse(options.source);
  const CopyArgument destination = CopyArgument::parse(options.destination);
  if (source.is_local() == destination.is_local())
    throw Error(ErrorCode::invalid_argument,
                "exactly one of the two paths must be in a sandbox, written as ID:PATH, or in a volume, "
                "written as volume:NAME/PATH");
  if (source.is_local() && !options.included.empty())
    throw Error(ErrorCode::invalid_argument,
                "--include is for a copy out of a sandbox; a copy into one takes every file");
  client::ApiClient api = connect_to_server(server);
  const client::RemoteFiles files = files_at(api, source.is_local() ? destination : source, options.user);
  if (source.is_local())
    return report_skipped(
        client::copy_into_sandbox(files, source.path, destination.path, terminal_reporter()));
  return report_skipped(
      client::copy_from_sandbox(files, source.path, destination.path, options.included, terminal_reporter()));
}

}  // namespace

void add_cp_command(CommandLine& line) {
  auto& options = line.make_options<CopyOptions>();
  CLI::App& app = line.add_with_data_dir(
      line.root(), "cp", "Copy a file or a directory into or out of a sandbox or a volume",
      [&](const ServerLocation& server) { return copy_files(server, options); });
  app.add_option("SOURCE", options.source,
                 "PATH, ID:PATH or volume:NAME/PATH. End it with /. to copy only a directory's content")
      ->required();
  app.add_option("DESTINATION", options.destination,
                 "PATH, ID:PATH or volume:NAME/PATH. If it is a directory, the copy goes into it")
      ->required();
  app.add_option("-u,--user", options.user,
                 "The user who reads or writes in the sandbox, instead of the template's default user");
  add_include_flag(app, options.included);
  add_examples(app, {"cp data.csv dev:", "cp dev:/var/log ./logs", "cp site/. dev:/srv/www --user root",
                     "cp corpus volume:datasets/"});
}

}  // namespace airlock::cli
