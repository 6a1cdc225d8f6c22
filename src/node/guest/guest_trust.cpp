#include "node/guest/guest_trust.h"

#include "base/files.h"
#include "base/guest_paths.h"
#include "base/process.h"
#include "base/scope_guard.h"
#include "net/tls/certificate_list.h"
#include "node/guest/guest_files.h"

namespace airlock::node {
namespace {

std::string make_nss_database(const std::vector<tls::ListedCertificate>& certificates,
                              const fs::path& scratch) {
  fs::create_directory(scratch);
  const ScopeGuard clean_up([&] {
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
  });
  const fs::path input = scratch / "certificate.pem";
  for (size_t i = 0; i < certificates.size(); ++i) {
    write_at(create_sparse(input, 0, 0600), certificates[i].pem, 0);
    run_program({certutil_program(), "-A", "-d", "sql:" + scratch.string(), "-n",
                 fmt::format("airlock-{}", i), "-t", "C,,", "-a", "-i", input});
    fs::remove(input);
  }
  return read_file(scratch / "cert9.db");
}

// The variables replace each program's own CA list, so without a bundle no public host would be trusted.
Task<> supply_missing_bundle(Vm& vm) {
  for (const char* path :
       {guest_path::kBundle, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (!(co_await read_guest_file(vm, path)).empty()) co_return;
  }
  co_await remove_guest_file(vm, guest_path::kBundle);
  co_await write_guest_file(vm, guest_path::kBundle, co_await async::offload([] {
                              return read_file_if_present(guest_path::kBundle).value_or("");
                            }));
}

Task<> add_to_guest_stores(Vm& vm, Variables own_env) {
  guest::Request request;
  request.set_user("root");
  request.mutable_start()->set_cwd("/");
  for (const char* word : {guest_path::kAgent, "add-authorities", "/"})
    request.mutable_start()->add_argv(word);
  for (const auto& [name, value] : own_env) request.mutable_start()->add_argv(name);
  AgentCall call = co_await vm.call(request);
  std::string output;
  Frame frame;
  while (!(frame = co_await call.next()).is(guest::Reply::kExited)) {
    if (output.size() < 1000) output += frame.bytes;
  }
  if (frame.reply.exited().code() != 0 || frame.reply.exited().signal() != 0)
    throw Error(ErrorCode::internal, "cannot make the guest trust the gateway: " + printable(output));
}

}  // namespace

Variables trust_variables() {
  Variables env;
  for (const char* name :
       {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO",
        "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}) {
    env[name] = guest_path::kBundle;
  }
  // Node adds this file to its own list, and would be slow to load a whole bundle.
  env["NODE_EXTRA_CA_CERTS"] = guest_path::kAuthorities;
  // Playwright's Firefox reads its policies from this file alone.
  env["PLAYWRIGHT_FIREFOX_POLICIES_JSON"] = guest_path::kFirefoxPolicies;
  return env;
}

fs::path certutil_program() { return require_program("certutil", "libnss3-tools"); }

Task<> install_authorities(Vm& vm, std::string ca_pem, Variables own_env) {
  const std::vector<tls::ListedCertificate> certificates = tls::list_certificates(ca_pem);
  std::string pem;
  std::string hashes;
  std::string variables;
  for (const tls::ListedCertificate& each : certificates) {
    pem += each.pem;
    hashes += each.subject_hash + "\n";
  }
  for (const auto& [name, value] : trust_variables()) variables += fmt::format("{}={}\n", name, value);
  const fs::path scratch = vm.directory() / "nss";
  const std::string database =
      co_await async::offload_bulk([&] { return make_nss_database(certificates, scratch); });
  co_await supply_missing_bundle(vm);
  co_await write_guest_file(vm, guest_path::kAuthorities, pem);
  co_await write_guest_file(vm, guest_path::kSubjectHashes, hashes);
  co_await write_guest_file(vm, guest_path::kTrustVariables, variables);
  co_await write_guest_file(vm, guest_path::kNssDatabase, database);
  co_await add_to_guest_stores(vm, std::move(own_env));
}

Task<std::string> read_installed_authorities(Vm& vm) { return read_guest_file(vm, guest_path::kAuthorities); }

}  // namespace airlock::node
