// The checks of commands and files.
#include "base/files.h"
#include "client/files.h"
#include "client/process/session_stream.h"
#include "client/selftest/checks.h"
#include "crypto/digest.h"

namespace airlock::client::selftest {
namespace {

// The parent exits only once the port is open, so no check has to wait for the server.
constexpr const char* kMarkerServer = R"py(
import itertools, os, socketserver, sys

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(itertools.takewhile(bytes.strip, self.rfile))
        body = os.environb[b"MARKER"] + b"\n" + head
        self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(body) + body)

server = socketserver.TCPServer(("", int(sys.argv[1])), Handler)
if os.fork() == 0:
    os.setsid()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    server.serve_forever()
)py";

Task<> expect_marker_server_in(const TestRun& test, std::string sandbox_id) {
  const CommandOutput answer =
      co_await test.try_script(std::move(sandbox_id), R"(curl --silent --show-error "http://127.0.0.1:$1/")",
                               std::to_string(kMarkerPort));
  expect(answer.exit_code == 0,
         "the background process does not answer: " + printable(trim(answer.standard_error), 300));
  expect_equal("the marker in the background process's memory",
               split_once(answer.standard_output, '\n').first, test.marker);
}

}  // namespace

Task<std::string> check_command(TestRun& test) {
  std::map<int, std::string> output;
  const auto collect = [&](int stream, std::string bytes) -> Task<> {
    output[stream] += bytes;
    expect(output[stream].size() < kMiB, "the command's output does not end");
    co_return;
  };
  const auto report_loss = []() -> Task<> {
    expect(false, "some of the command's output was lost");
    co_return;
  };
  const char* script = R"sh(printf "$MARKER $((6 * 7))"; printf warning >&2; exit 3)sh";
  const ProcessExit exit = co_await run_session(
      test.api, test.sandbox_id(),
      {{"command", json::array{"bash", "-c", script}}, {"env", json::object{{"MARKER", test.marker}}}},
      {[](const std::string& /*process_path*/) {}, collect, report_loss});
  expect_equal("the command's output", output[STDOUT_FILENO], test.marker + " 42");
  expect_equal("the command's error output", output[STDERR_FILENO], "warning");
  expect_equal("the command's exit status", std::to_string(exit.status), "3");
  co_return "output, error output and exit status arrived";
}

Task<std::string> check_files(TestRun& test) {
  const RemoteFiles files(test.api, test.sandbox_id());
  const std::string content = random_bytes(kMiB);
  co_await files.write("uploaded", content);
  const std::string digest =
      co_await test.run_script(test.sandbox_id(), "sha256sum < uploaded; cp uploaded copied");
  expect(digest.starts_with(digest_of(content).str()), "the uploaded file has other content in the sandbox");
  expect(co_await files.read_range("copied", 0, content.size()) == content,
         "the downloaded file has other content than in the sandbox");
  co_return "1 MiB went in and came out unchanged";
}

Task<std::string> check_background_process(TestRun& test) {
  co_await test.run_script(test.sandbox_id(),
                           fmt::format(R"(printf "$MARKER" > ~/marker; python3 -IS -c "$1" {})", kMarkerPort),
                           kMarkerServer);
  co_await expect_marker_server_in(test, test.sandbox_id());
  co_return "a web server outlived the command that started it";
}

Task<> expect_marker_in(const TestRun& test, std::string sandbox_id) {
  expect_equal("the file that was written earlier", co_await test.run_script(sandbox_id, "cat ~/marker"),
               test.marker);
  co_await expect_marker_server_in(test, sandbox_id);
}

}  // namespace airlock::client::selftest
