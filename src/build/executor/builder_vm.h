// The host's side of the program in airlock_builder/, which runs inside a builder VM.
#pragma once

#include "build/layers/layer_writer.h"
#include "build/log.h"
#include "build/plan.h"
#include "node/guest/guest_setup.h"

namespace airlock::build {

class BuilderVm {
 public:
  // `placeholders` has one for each secret of the build, by the secret's id.
  BuilderVm(node::Vm& vm, const node::GuestSetup& setup, const Variables& placeholders, Log& log)
      : vm_(vm), setup_(setup), placeholders_(placeholders), log_(log) {}

  // The profile that a builder VM must be started with.
  static GuestProfile profile();

  // Runs one instruction, and logs its output. After success, the VM's disk is consistent.
  Task<> run(json::object instruction, std::optional<fs::path> input);

  // Whether a file on the disk matches the pattern.
  Task<bool> has_match(std::string pattern);

  // Runs a `download` instruction, which fills slot 0. Returns a digest or a commit id for the content.
  Task<std::string> download(json::object instruction);
  // The instruction that writes a slot's files as an archive.
  static json::object save_slot(size_t slot) { return {{"do", "save"}, {"slot", slot}}; }

  // Covers everything since the previous call.
  Task<DiskReport> take_changes();

  // For an instruction that writes an archive: call begin(), and then read() until it returns an empty chunk.
  Task<> begin(json::object instruction, bool has_input = false);
  Task<std::string_view> read();

 private:
  Task<> feed(Fd file);
  Task<std::string> output_of(json::object instruction, size_t max_bytes);

  node::Vm& vm_;
  const node::GuestSetup& setup_;
  const Variables& placeholders_;
  Log& log_;
  std::optional<node::AgentCall> call_;
  std::uint32_t pid_ = 0;
};

}  // namespace airlock::build
