"""What lies between vmfit and the API server: stand-ins for a Service, a proxy and an unreliable network."""

import contextlib
import http.client
import itertools
import select
import socket
import socketserver
import ssl
import threading
import time

from .process import free_port


def _splice(one, other):
    peers = {one: other, other: one}
    with one, other, contextlib.suppress(OSError):
        while True:
            source = select.select(list(peers), [], [])[0][0]
            data = source.recv(65536)
            if not data:
                return
            peers[source].sendall(data)


def _connect(port):
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _request_line(client):
    """The method and target of the next request, which has no body. Nothing at the end of the connection."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        data = client.recv(65536)
        if not data:
            return []
        head += data
    return head.decode().split()[:2]


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port=None):
        self.port = port or free_port()
        super().__init__(("127.0.0.1", self.port), None)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, request, _):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError, http.client.HTTPException):
            self.serve(request)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Service(_Listener):
    """A stand-in for kube-proxy: a new connection goes to a replica that was ready when last asked, and an
    open one stays where it is."""

    def __init__(self, installation):
        self._replicas = installation.replicas
        self._turn = itertools.count()
        self.service_actions()
        super().__init__(installation.port)

    def service_actions(self):
        self._endpoints = [replica.port for replica in self._replicas if replica.ready()]

    def serve(self, client):
        if endpoints := self._endpoints:
            _splice(client, _connect(endpoints[next(self._turn) % len(endpoints)]))


class Tunnel(_Listener):
    """An HTTP proxy that takes every CONNECT to the API server, and notes where it was meant to go."""

    def __init__(self, cluster):
        self._port = cluster.port
        self.targets = set()
        super().__init__()

    def serve(self, client):
        self.targets.add(" ".join(_request_line(client)))
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        _splice(client, _connect(self._port))


class FaultyNetwork(_Listener):
    """Plain HTTP in front of the API server, for GET requests with this token.

    `divert` is given each path, and returns the path to ask for instead, or a status to answer with. `pauses` is
    given each path too, and returns the seconds to wait before each of the first pieces of the answer."""

    def __init__(self, cluster, token):
        self._cluster, self._token = cluster, token
        self._open, self._frozen = set(), set()
        self.divert = lambda path: path
        self.pauses = lambda path: []
        self.paths = []
        super().__init__()
        entry = {"server": f"http://127.0.0.1:{self.port}"}
        self.kubeconfig = cluster.write_kubeconfig(f"faulty-{id(self)}", cluster=entry)

    def drop(self):
        """Cuts every open connection."""
        for client in list(self._open):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """The open connections stay open, and carry nothing any more."""
        self._frozen = set(self._open)

    def serve(self, client):
        self._open.add(client)
        try:
            _, path = _request_line(client) or [None, None]
            if path:
                self.paths.append(path)
                self._answer(client, self.divert(path))
            if client in self._frozen:
                client.recv(1)
        finally:
            self._open.discard(client)

    def _answer(self, client, path):
        if isinstance(path, int):
            client.sendall(b"HTTP/1.1 %d X\r\nRetry-After: 1\r\nConnection: close\r\n\r\n" % path)
            return
        tls = ssl.create_default_context(cafile=self._cluster.authority.cert)
        server = http.client.HTTPSConnection("127.0.0.1", self._cluster.port, context=tls)
        with contextlib.closing(server):
            server.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
            response = server.getresponse()
            client.sendall(b"HTTP/1.1 %d X\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
                           % response.status)
            pauses = iter(self.pauses(path))
            while client not in self._frozen:
                if pause := next(pauses, 0):
                    time.sleep(pause)
                piece = response.read1(97)  # so that events never align with what arrives
                if client not in self._frozen:
                    client.sendall(b"%x\r\n%s\r\n" % (len(piece), piece))
                if not piece:
                    return
