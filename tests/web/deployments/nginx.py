"""A real nginx, with the configuration that docs/operations/tls.md gives to users."""

import contextlib
import re
import socket
import subprocess

import trustme
from harness.server import ROOT
from harness.stores import free_port, kill_process, start_logged
from harness.waiting import wait_until

# Browsers resolve every name under `localhost` to loopback.
DOMAIN = "sbx.localhost"


def documented_configuration(replacements):
    (text,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/operations/tls.md").read_text(), re.DOTALL)
    for example, actual in replacements.items():
        assert example in text
        text = text.replace(example, actual)
    return text


class Nginx(contextlib.AbstractContextManager):
    """Terminates TLS with a CA of its own, and sends each request to the next of the upstream addresses."""

    def __init__(self, directory, upstreams):
        directory.mkdir()
        self.directory, self.port = directory, free_port()
        self.url = f"https://api.{DOMAIN}:{self.port}"
        self.authority_file = directory / "ca.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority_file)
        certificate = authority.issue_cert(DOMAIN, "*." + DOMAIN)
        certificate.cert_chain_pems[0].write_to_path(directory / "fullchain.pem")
        certificate.private_key_pem.write_to_path(directory / "key.pem")
        site = documented_configuration(
            {
                "server 127.0.0.1:7700;": " ".join(f"server {address};" for address in upstreams),
                "listen 443": f"listen 127.0.0.1:{self.port}",
                "sandboxes.example.com": DOMAIN,
                "/etc/nginx": str(directory),
            }
        )
        temporary = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        (directory / "nginx.conf").write_text(f"""
            daemon off;
            master_process off;
            pid nginx.pid;
            events {{}}
            http {{
                {" ".join(f"{kind}_temp_path {kind};" for kind in temporary)}
                log_format brief "$upstream_addr $status $request_method $uri";
                access_log access.log brief;
                {site}
            }}
        """)

    def __enter__(self):
        log = self.directory / "error.log"
        self.process = start_logged([ROOT / "build" / "nginx", "-p", self.directory, "-c", "nginx.conf"], log)

        def listens():
            assert self.process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens, "nginx listens")
        return self

    def __exit__(self, *failure):
        kill_process(self.process)
        print((self.directory / "error.log").read_text())

    def requests(self):
        """The upstream address, the status, the method and the path of each request that has ended."""
        return [line.split() for line in (self.directory / "access.log").read_text().splitlines()]

    def curl(self, *arguments):
        command = ["curl", "-sS", "--fail-with-body", "--cacert", self.authority_file, *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout
