"""A web server on every address, in HTTP/1.1 and HTTP/2, which logs each byte that it is sent."""

import base64
import gzip
import hashlib
import http.server
import socket
import socketserver
import ssl
import threading
import urllib.parse
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
from harness.waiting import WAIT_TIMEOUT
from websockets.server import ServerProtocol

from mocks.serving import serve


@dataclass
class Request:
    address: str
    version: str
    method: str
    target: str
    headers: dict
    body: bytes = b""
    # The client's port, which tells HTTP/1.1 connections apart.
    port: int = 0

    @property
    def path(self):
        return self.target.partition("?")[0]

    def parameter(self, name):
        return urllib.parse.parse_qs(self.target.partition("?")[2])[name][0]


@dataclass
class Response:
    # Bytes, or an iterable of chunks to stream.
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # For a WebSocket: a function from a message to its replies.
    on_message: object = None


class Logged:
    """Wraps a socket's file, and logs every byte that is read."""

    def __init__(self, file, log):
        self.file, self.log, self.close = file, log, file.close

    def __getattr__(self, name):
        def read(*size):
            data = getattr(self.file, name)(*size)
            self.log.extend(data)
            return data

        return read


class Http1(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def setup(self):
        super().setup()
        self.rfile = Logged(self.rfile, self.server.received)

    def log_message(self, *words):
        pass

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def answer(self):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        # Not self.path, in which the library merges leading slashes.
        target = self.requestline.split()[1]
        address, port = self.request.getsockname()[0], self.client_address[1]
        request = Request(address, "1.1", self.command, target, headers, self.read_body(), port)
        response = self.server.respond(request)
        if response is None:
            self.close_connection = True
            return None
        if request.path == "/websocket":
            # Echo each message, followed by the handshake's Authorization header.
            response.on_message = lambda message: [
                message + request.headers.get("authorization", "").encode()
            ]
        if response.on_message:
            return self.answer_messages(request, response.on_message)
        self.send_response(response.status)
        whole = isinstance(response.body, bytes)
        framing = {"Content-Length": len(response.body)} if whole else {"Transfer-Encoding": "chunked"}
        for name, value in (response.headers | framing).items():
            self.send_header(name, value)
        self.end_headers()
        if whole:
            return self.wfile.write(b"" if self.command == "HEAD" else response.body)
        for piece in response.body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        return self.wfile.write(b"0\r\n\r\n")

    def answer_messages(self, request, on_message):
        protocol = ServerProtocol()
        protocol.receive_data(f"{self.requestline}\r\n".encode())
        protocol.receive_data("".join(f"{k}: {v}\r\n" for k, v in request.headers.items()).encode() + b"\r\n")
        protocol.send_response(protocol.accept(protocol.events_received()[0]))
        self.close_connection = True
        while (output := protocol.data_to_send()) != [b""]:
            self.wfile.write(b"".join(output))
            if b"" in output or not (data := self.rfile.read1(65536)):
                return
            protocol.receive_data(data)
            for frame in protocol.events_received():
                for answer in on_message(bytes(frame.data)) if frame.opcode == 1 else ():
                    protocol.send_text(answer)


def serve_http2(connection, origin):
    session = h2.connection.H2Connection(
        h2.config.H2Configuration(client_side=False, header_encoding="utf-8")
    )
    session.initiate_connection()
    requests = {}

    def receive():
        connection.sendall(session.data_to_send())
        data = connection.recv(65536)
        if not data:
            raise ConnectionError
        for event in session.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                origin.received.extend(repr(event.headers).encode())
                head = dict(event.headers)
                head["host"] = head[":authority"]
                requests[event.stream_id] = Request(
                    connection.getsockname()[0], "2", head[":method"], head[":path"], head, bytearray()
                )
            elif isinstance(event, h2.events.DataReceived):
                origin.received.extend(event.data)
                requests[event.stream_id].body += event.data
                session.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamEnded):
                complete.append(event.stream_id)

    complete = []
    while True:
        while not complete:
            receive()
        stream = complete.pop(0)
        response = origin.respond(requests[stream])
        session.send_headers(stream, [(":status", str(response.status)), *response.headers.items()])
        for piece in [response.body] if isinstance(response.body, bytes) else response.body:
            rest = memoryview(b"" if requests[stream].method == "HEAD" else piece)
            while rest:
                while not (room := min(session.local_flow_control_window(stream), 16384)):
                    receive()
                session.send_data(stream, bytes(rest[:room]))
                connection.sendall(session.data_to_send())
                rest = rest[room:]
        session.end_stream(stream)


class Origin:
    """`routes` maps a host to its handler. Other hosts get the default handler.

    Under HTTP/1.1, a handler that returns None closes the connection without an answer.
    """

    def __init__(self, authority, certified):
        self.requests, self.connections, self.received = [], [], bytearray()
        self.routes = {}
        self.released = threading.Event()
        contexts = {}
        for protocols in (("h2", "http/1.1"), ("http/1.1",)):
            context = contexts[protocols[0]] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(*certified).configure_cert(context)
            context.set_alpn_protocols(protocols)
        origin = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                connection = self.request
                address, port = connection.getsockname()
                origin.connections.append((address, port))
                if port == 2222:
                    return origin.greet_and_echo(connection)
                if connection.recv(1, socket.MSG_PEEK) == b"\x16":
                    # One address has no HTTP/2.
                    connection = contexts["http/1.1" if address.endswith(".11") else "h2"].wrap_socket(
                        connection, server_side=True
                    )
                    if connection.selected_alpn_protocol() == "h2":
                        return serve_http2(connection, origin)
                with connection:
                    return Http1(connection, self.client_address, origin)

        self.servers = [
            serve(socketserver.ThreadingTCPServer, ("0.0.0.0", port), Handler)
            for port in (80, 443, 8080, 8443, 2222)
        ]

    def greet_and_echo(self, connection):
        connection.sendall(b"hello\n")
        while data := connection.recv(65536):
            self.received += data
            connection.sendall(data)

    def respond(self, request):
        self.requests.append(request)
        return self.routes.get(request.headers.get("host", "").partition(":")[0], self.default_handler)(
            request
        )

    def default_handler(self, request):
        key = request.headers.get("authorization", "")
        encoded = base64.b64encode(f"x{key}".encode()).decode()
        echo = f"{key} | {encoded} | {urllib.parse.quote(key, safe='')}".encode()
        match request.path:
            case "/echo":
                return Response(echo, headers={"x-echo": key})
            case "/echo-bytewise":
                return Response([bytes([byte]) for byte in echo])
            case "/echo-gzip":
                return Response(gzip.compress(echo), headers={"content-encoding": "gzip"})
            case "/echo-brotli":
                return Response(echo, headers={"content-encoding": "br"})
            case "/redirect":
                return Response(status=302, headers={"location": request.parameter("to")})
            case "/events":
                return Response(self.events(), headers={"content-type": "text/event-stream"})
            case "/digest":
                return Response(hashlib.sha256(request.body).hexdigest().encode())
            case "/zeros":
                return Response(bytes(int(request.parameter("size"))))
        return Response(f"served by {request.address}\n".encode())

    def events(self):
        yield b"data: first\n\n"
        self.released.wait(WAIT_TIMEOUT)
        yield b"data: second\n\n"
