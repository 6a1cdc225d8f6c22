// What runs in a template's guest between its boot and its snapshot.
#pragma once

#include "base/guest_profile.h"
#include "node/vm/vm.h"

namespace airlock::node {

// Receives a command's output as it arrives.
using Output = std::function<void(std::string_view bytes)>;

// Whether anything besides the agent runs in the guest.
Task<bool> has_services(Vm& vm, const GuestProfile& profile);

// Waits for systemd's services, then runs the start command and waits until it is ready. The guest must have
// been initialized. An error quotes the end of the output.
Task<> start_services(Vm& vm, const GuestProfile& profile, Output output = {});

// Runs a throwaway login shell, if the template has one, because nearly every first command is a login shell.
// Before a snapshot, this loads the shell's files into the memory that all clones share. In an emulated VM,
// it also gets the code translated.
// It runs the script several times, and `once` only after the first.
Task<> warm_up(Vm& vm, guest::Init identity, std::string script, std::string once = "");

// These load the kernel modules that a mount of a volume needs, and those that its VM needs.
Task<> load_nfs_client(Vm& vm);
Task<> load_volume_server(Vm& vm);

guest::Init identity_of(const GuestProfile& profile, Variables own_env, Variables host_env);

}  // namespace airlock::node
