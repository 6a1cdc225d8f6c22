// Paths in a guest that both the host and the agent use.
#pragma once

namespace airlock::guest_path {

// The agent's program, which also has a few commands.
inline constexpr const char* kAgent = "/run/airlock/agent";

// The bundle that the CA variables name.
inline constexpr const char* kBundle = "/etc/ssl/certs/ca-certificates.crt";
// The gateway's CA, followed by the operator's --upstream-ca certificates, as PEM.
inline constexpr const char* kAuthorities = "/usr/local/share/ca-certificates/airlock.crt";
// OpenSSL's hash of each of those certificates' subjects, one on each line.
inline constexpr const char* kSubjectHashes = "/etc/airlock/trust/subject-hashes";
// The CA variables, as lines of NAME=VALUE.
inline constexpr const char* kTrustVariables = "/etc/airlock/trust/variables";
// An NSS database that trusts those certificates.
inline constexpr const char* kNssDatabase = "/etc/airlock/trust/cert9.db";
// A Firefox policy that installs those certificates.
inline constexpr const char* kFirefoxPolicies = "/etc/airlock/trust/firefox-policies.json";

}  // namespace airlock::guest_path
