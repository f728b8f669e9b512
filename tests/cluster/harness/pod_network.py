"""A stand-in for the network between the API server and pods.

The API server will not proxy to a loopback address. So pods get addresses from a range that is set aside for
benchmarks, and the API server is given an egress tunnel, as with Konnectivity. The tunnel leads only to loopback:
nothing is ever sent to those addresses."""

import contextlib
import ipaddress
import json
import socketserver
import tempfile
import threading

from .network import _connect, _request_line, _splice

SILENT = "silent"  # takes the connection, and never answers


class PodNetwork(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        self._addresses = ipaddress.ip_network("198.18.0.0/15").hosts()
        self.routes = {}  # from "ADDRESS:PORT" to a port on loopback, or to SILENT
        self._held = []
        super().__init__(f"{self._folder.name}/egress", None)
        threading.Thread(target=self.serve_forever, args=[0.2], daemon=True).start()

    @property
    def held(self):
        """How many connections have ever gone to a SILENT target."""
        return len(self._held)

    def add(self, port, target):
        """Returns a new address, whose `port` leads to `target`."""
        address = str(next(self._addresses))
        self.routes[f"{address}:{port}"] = target
        return address

    def api_server_flags(self):
        path = f"{self._folder.name}/egress.json"
        with open(path, "w") as file:
            json.dump({"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration", "egressSelections": [{
                "name": "cluster",
                "connection": {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": self.server_address}}}}]}, file)
        return [f"--egress-selector-config-file={path}"]

    def finish_request(self, client, _):
        with contextlib.suppress(OSError, IndexError):
            target = self.routes.get(_request_line(client)[1])
            if target == SILENT:
                self._held.append(client)
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while client.recv(65536):
                    pass
                return
            try:
                server = _connect(target) if target else None
            except OSError:
                server = None
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if server else b"HTTP/1.1 502 No route\r\nContent-Length: 0\r\n\r\n")
            if server:
                _splice(client, server)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._folder.cleanup()
