// Translates a stage's steps into the instructions that a builder VM runs. It does no I/O.
#pragma once

#include "build/plan.h"
#include "image/layer_map.h"

namespace airlock::build {

// Files to be taken from another disk.
struct Extract {
  Digest disk;
  // The `export` instruction that selects them.
  json::object request;
};

// A directory whose contents are kept from one step or build to the next. They are not part of a cache key.
struct CacheMount {
  size_t slot;
  std::string id;
  bool is_writable;
};

struct Instruction {
  // Sent to the builder VM. This, the previous disk and the input fully determine the result.
  json::object text;
  // The input, if any: a layer's digest, an upload's name, or files to extract.
  std::string layer;
  std::string upload;
  std::optional<Extract> extract;
  // A `download` instruction. Running it gives the upload's name.
  json::object download;
  std::vector<CacheMount> caches;
  // If set, the instruction is skipped unless a file on the disk matches this pattern.
  std::string only_if;
  std::string step;
  std::string label;
  bool force = false;
  // Whether the result is worth storing as a layer of its own.
  bool keep = true;
  image::LayerOrigin origin = image::LayerOrigin::step;
};

// Builds a profile from an image's configuration.
GuestProfile profile_of_image(const json::value& config);

// Runs a shell script of Airlock's own.
Instruction root_script_instruction(std::string_view script, const GuestProfile& profile);

// Also applies the steps to `profile`. `earlier` holds the disks of the previous stages.
std::vector<Instruction> instructions_for(const std::vector<Step>& steps, Dialect dialect,
                                          const std::vector<Digest>& earlier, GuestProfile& profile);

Instruction finish_instruction(const GuestProfile& profile);

}  // namespace airlock::build
