"""Runs the files of tests/js."""

import contextlib
import http.server
import json
import os
import re
import shutil
import subprocess
import threading
import traceback

from harness.server import ROOT
from harness.waiting import WAIT_TIMEOUT


def run_js_tests(name, **variables):
    """Returns how many tests have passed, which is all of them."""
    result = subprocess.run(
        ["node", "--test", "--test-reporter=tap", name],
        cwd=ROOT / "tests" / "js",
        env=os.environ
        | {"CHROMIUM": shutil.which("chromium"), "WAIT_TIMEOUT": str(WAIT_TIMEOUT)}
        | variables,
        capture_output=True,
        text=True,
        timeout=10 * WAIT_TIMEOUT,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    passed = int(re.search(r"^# pass (\d+)", result.stdout, re.MULTILINE)[1])
    assert passed > 0, result.stdout
    print(result.stdout)
    return passed


@contextlib.contextmanager
def serve_hooks(*functions):
    """Lets a JavaScript test call these functions by name, and yields the URL to pass as HOOKS_URL."""
    by_path = {f"/{function.__name__}": function for function in functions}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                status, body = 200, json.dumps(by_path[self.path](*arguments))
            except Exception:
                status, body = 500, traceback.format_exc()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run_dashboard_tests(name, server, home, *hooks, **variables):
    """Runs a file that uses tests/js/dashboard/support against a server. Returns how many tests passed."""
    with serve_hooks(*hooks) as url:
        defaults = {"HOME": home, "SCREENSHOTS": ROOT / "build" / "screenshots", "HOOKS_URL": url}
        return run_js_tests(name, **server.env | defaults | variables)


def home_that_trusts(server, home):
    """Chromium trusts what is in its user's NSS database."""
    database = home / ".pki" / "nssdb"
    database.mkdir(parents=True)
    authority = "-A", "-n", "Airlock", "-t", "C,,", "-i", server.data / "ca.pem"
    for arguments in (("-N", "--empty-password"), authority):
        subprocess.run(["certutil", "-d", f"sql:{database}", *arguments], check=True)
    return home
