"""The list of a guest's listening TCP ports."""

from harness.native import refused
from harness.waiting import wait_until

SERVERS = """
import socket, time
addresses = [("0.0.0.0", 8080), ("127.0.0.1", 3000), ("::1", 3000), ("::", 65535)]
kept = [socket.create_server(a, family=socket.AF_INET6 if ":" in a[0] else socket.AF_INET) for a in addresses]
kept += [socket.create_connection(("127.0.0.1", 3000)), socket.socket(type=socket.SOCK_DGRAM)]
kept[-1].bind(("0.0.0.0", 5353))
print(flush=True)
time.sleep(1000)
"""
HEADER = b"  sl  local_address rem_address   st\n"


def test_the_listening_tcp_ports_are_listed_without_any_program_in_the_guest(api, box):
    assert api.listed(box + "/ports") == []
    started = api.post(box + "/processes", {"command": ["python3", "-c", SERVERS]}).expect(201).json
    process = f"{box}/processes/{started['process_id']}"
    wait_until(lambda: api.get(process).json.get("output_bytes"), "the servers listen")
    api.shell(box, "mv /usr/bin /usr/hidden", user="root")
    assert api.listed(box + "/ports") == [
        {"port": 3000, "address": "127.0.0.1"},
        {"port": 3000, "address": "::1"},
        {"port": 8080, "address": "0.0.0.0"},
        {"port": 65535, "address": "::"},
    ]
    api.finish(api.post(box + ":pause"))
    refused(api.get(box + "/ports"), 409, "conflict", "is not running")


def test_a_forged_table_of_sockets_is_refused(api, box):
    def forged(table):
        api.put(box + "/files?path=/var/tmp/tcp", table).expect(200)
        return api.get(box + "/ports")

    api.shell(
        box, "mount -t tmpfs none /proc && mkdir /proc/net && ln -s /var/tmp/tcp /proc/net", user="root"
    )
    listener = b"   0: 0100007F:0050 00000000:0000 0A\n"
    assert forged(HEADER + listener * 4096).json["data"] == [{"port": 80, "address": "127.0.0.1"}]
    refused(forged(HEADER + listener * 4097), 409, "conflict", "more than 4096 listening sockets")
    for table in (
        b"\0",
        listener,
        HEADER + b"\n",
        HEADER + listener[:-1],
        HEADER + b"x" * 5_000_000,
        HEADER + listener.replace(b"0100007F", b"\x1b[2J\xff<b>"),
        HEADER + listener.replace(b"0100007F", b"0100007F" * 5),
        HEADER + listener.replace(b":0050", b":10000"),
        HEADER + listener.replace(b":0050", b":0000"),
        HEADER + listener.replace(b"0A", b"-1"),
    ):
        refused(forged(table), 409, "conflict", "is malformed")
