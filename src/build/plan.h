// Describes what a template is built from, independently of the client that asked.
#pragma once

#include <boost/json.hpp>
#include <variant>

#include "base/guest_profile.h"
#include "base/id.h"
#include "base/secret.h"
#include "node/node.h"

namespace airlock::build {

namespace json = boost::json;

// Which system's semantics the steps have.
enum class Dialect : bool { e2b, dockerfile };

// The contents of `args` for each type, before variables are expanded:
//
//            E2B                                  Dockerfile
//   run      command, user?                       the program and its arguments, which are not expanded
//   copy     source, target, owner?, mode?        target, owner, mode, source...
//   add                                           the same; a source that is a tar archive is unpacked
//   env      name, value, name, value...          the same
//   arg                                           name, value?
//   workdir  path                                 the same
//   user     name, which is added if need be      name[:group]
//   mount                                         the source, if any; it applies to the next run step
//   config                                        a keyword such as label or cmd, and then its words
//
// docs/reference/native-api.md lists the `options` of each type, which only the Dockerfile dialect has.
struct Step {
  enum class Type : std::uint8_t { run, copy, add, env, arg, workdir, user, mount, config };

  Type type;
  std::vector<std::string> args;
  // The source of a copy's or a mount's files: the upload with this name, or an earlier stage.
  std::string upload;
  std::optional<size_t> from_stage;
  // Bypass the cache for this step and all later ones.
  bool force = false;
  // Shown in the log. If it is empty, a label is generated from the step.
  std::string label;
  Variables options;
};

struct FromScratch {};

struct FromRegistry {
  std::string reference;
};

// An image whose layers have been uploaded.
struct FromUploads {
  json::value config;
  std::vector<std::string> layers;
};

struct FromTemplate {
  std::string name;
};

struct FromDisk {
  Digest disk;
  GuestProfile profile;
  bool is_base = false;
};

struct FromStage {
  size_t index;
};

struct Stage {
  // A FromTemplate is resolved to a FromDisk before the build.
  std::variant<FromScratch, FromRegistry, FromUploads, FromTemplate, FromDisk, FromStage> from;
  std::vector<Step> steps;
};

struct Login {
  std::string username;
  Secret password;
};

// By registry.
using Logins = std::map<std::string, Login>;

struct Plan {
  Dialect dialect = Dialect::dockerfile;
  // The last stage produces the template.
  std::vector<Stage> stages;
  Logins logins;
  // A policy document, for the steps and the start command. Its secrets are for the steps alone.
  json::object policy = {{"default", "allow"}};
  std::vector<node::EgressSecret> secrets;
  bool force = false;
  // False while a cluster has members that can use only whole disks.
  bool may_use_layers = true;
  // As in GuestProfile. Without a start command, a template inherits all four from the template that it is
  // built on.
  std::string start;
  std::string ready;
  std::string warm;
  bool interpreter = false;
};

}  // namespace airlock::build
