"""Clients trust the gateway's CA, whoever runs them and whenever they were installed."""

import subprocess
import zipfile

import pytest
from harness.guest import Guest
from harness.server import ROOT
from harness.waiting import wait_until
from mocks.origin import Response

AS_USER = {}
# A rule with a name makes the gateway terminate TLS with its own CA.
POLICY = {"allow": ["api.example.test", "api.github.com"]}
URL = "https://api.example.test"
FETCH_JAVA = """class Fetch {
  public static void main(String[] urls) throws Exception {
    java.net.URI.create(urls[0]).toURL().openStream().transferTo(System.out);
  }
}"""


@pytest.mark.lifecycle
def test_the_variables_are_set_however_a_process_became_its_user(guest):
    box = guest(**POLICY)
    box.shell("useradd -m later")
    ways = ["sudo", "sudo -u later", "sudo -iu later", "sudo su - later -c", "sudo runuser -l later -c"]
    ways.append("sudo env -i /usr/bin/su later -c")
    script = "; ".join(f"{way} printenv | grep ^REQUESTS_CA_BUNDLE" for way in ways)
    expected = "REQUESTS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt"
    assert box.shell(script, AS_USER).split() == [expected] * len(ways)
    assert box.shell("SSL_CERT_FILE=/own bash -lc 'sudo printenv SSL_CERT_FILE'", AS_USER) == "/own\n"


def test_the_system_store_needs_no_variable(guest, internet):
    box = guest(**POLICY)
    box.shell(f"env -i curl -fsS {URL}/bundle")
    # As an OpenSSL does that has only the directory of hashed names.
    box.shell(
        f"env -i curl -fsS --cacert /etc/ssl/certs/ISRG_Root_X1.pem --capath /etc/ssl/certs {URL}/hashed"
    )
    box.shell("env -i HOME=/root GH_TOKEN=none gh api go")
    assert [request.path for request in internet.origin.requests] == ["/bundle", "/hashed", "/go"]


def test_playwrights_firefox_is_given_a_policy_that_installs_the_authorities(guest):
    box = guest(**POLICY)
    installed = "cat $(jq -r '.policies.Certificates.Install[]' $PLAYWRIGHT_FIREFOX_POLICIES_JSON)"
    assert box.shell(installed, AS_USER) == box.shell("cat $NODE_EXTRA_CA_CERTS")


def test_a_client_with_its_own_authorities_is_pointed_to_passthrough(guest):
    box = guest(**POLICY)
    own = "curl -sS --cacert /etc/ssl/certs/ISRG_Root_X1.pem --capath /nonexistent"
    assert box.shell(f"{own} {URL} || echo $?") == "60\n"
    wait_until(lambda: "its own built-in CAs needs mode" in str(box.log()), "the refusal is on record")


def test_a_file_that_is_only_named_like_a_client_runs_and_gains_nothing(guest):
    box = guest(**POLICY)
    box.shell("useradd -m other; echo {} > /root/private")
    names = "java chrome firefox runc podman swapon"
    script = f"""set -e
        mkdir -p jdk/bin jdk/lib/security .pki/nssdb
        mkfifo jdk/lib/security/cacerts; ln -s /root/private .pki/nssdb/pkcs11.txt
        for name in {names}; do cp /bin/echo jdk/bin/$name; jdk/bin/$name $name; done
        cd /tmp; mkdir distribution; ln -s /root/private distribution/policies.json
        touch libxul.so; cp /bin/true firefox; ./firefox; test -L distribution/policies.json"""
    box.upload("/tmp/script", script.encode())
    assert box.shell("su - other -c 'sh /tmp/script'").split() == names.split()
    assert box.shell("cat /root/private") == "{}\n"


@pytest.mark.heavy
def test_clients_that_are_installed_later_trust_the_gateway_for_a_new_user(server, internet):
    box = Guest(server, policy=POLICY, memoryMB=2048)
    box.upload("/clients.tar", (ROOT / "build/debian-with-clients.tar").read_bytes())
    box.upload("/tmp/Fetch.java", FETCH_JAVA.encode())

    def run(script):
        stdout, stderr, end = box.start(script, {"Keepalive-Ping-Interval": "20"}).finish()
        assert end["exitCode"] == 0, (stdout, stderr, box.log())
        return stdout.decode(), stderr.decode()

    # No package's script runs, so the JDK has a store of its own, as one from a tarball has.
    run("sudo tar -C / -xf /clients.tar --skip-old-files && sudo useradd -m later")
    for name in ("deno", "uv"):
        [wheel] = (ROOT / "build/client-wheels").glob(f"{name}-*.whl")
        with zipfile.ZipFile(wheel) as archive:
            [program] = [each for each in archive.namelist() if each.endswith(f"/{name}")]
            box.upload(f"/usr/local/bin/{name}", archive.read(program))
    run("sudo chmod +x /usr/local/bin/deno /usr/local/bin/uv")

    def fetch(path, command):
        output = run(f'sudo su - later -c "{command} {URL}/{path}"')
        assert internet.request_for(f"/{path}")
        return output

    java = "java -XX:TieredStopAtLevel=1 /tmp/Fetch.java"
    stdout, stderr = fetch("jks", java)
    assert "served by" in stdout and stderr == ""
    # Since JDK 18, the upstream `cacerts` is in this format.
    export = ["openssl", "pkcs12", "-export", "-nokeys", "-nomac", "-certpbe", "NONE", "-passout", "pass:"]
    pkcs12 = subprocess.check_output([*export, "-in", internet.authority_file])
    box.upload("/etc/ssl/certs/java/cacerts", pkcs12)
    fetch("pkcs12", java)

    assert (
        "served by" in fetch("chromium", "chromium-headless-shell --no-sandbox --disable-gpu --dump-dom")[0]
    )
    fetch("firefox", "firefox-esr --headless --screenshot /tmp/page.png")
    fetch("ruby", "ruby -ropen-uri -e 'URI.open(ARGV[0])'")
    fetch("node", "node -e 'fetch(process.argv[1])'")
    fetch("deno", "deno eval 'await fetch(Deno.args[0])'")
    # pip's copy of requests has certifi's own list, where Debian's has the system's.
    fetch("certifi", "python3 -c 'import sys, pip._vendor.requests as r; r.get(sys.argv[1])'")
    internet.origin.routes["api.example.test"] = lambda _: Response(b"print('from rustls')")
    assert fetch("rust.py", "uv run --no-project")[0] == "from rustls\n"
