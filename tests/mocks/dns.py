"""A DNS server that knows the names it is told, and logs every query.

It drops a query whose name has the word `unanswered`.
"""

import socketserver

from dnslib import AAAA, QTYPE, RCODE, RR, TXT, A, DNSRecord

from mocks.serving import serve


class Dns:
    def __init__(self, address):
        self.names = {}
        self.queries = []
        self.received = bytearray()
        dns = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                data, socket = self.request
                if b"unanswered" not in data:
                    socket.sendto(dns.answer(data), self.client_address)

        self.server = serve(socketserver.ThreadingUDPServer, (address, 53), Handler)

    def answer(self, data):
        self.received += data
        query = DNSRecord.parse(data)
        name = str(query.q.qname).rstrip(".").lower()
        self.queries.append(name)
        reply = query.reply()
        address = self.names.get(name)
        if address is None:
            reply.header.rcode = RCODE.NXDOMAIN
        elif query.q.qtype == QTYPE.TXT:
            reply.add_answer(RR(query.q.qname, QTYPE.TXT, rdata=TXT("about " + name)))
        elif query.q.qtype == (QTYPE.AAAA if ":" in address else QTYPE.A):
            reply.add_answer(RR(query.q.qname, query.q.qtype, rdata=(AAAA if ":" in address else A)(address)))
        return reply.pack()
