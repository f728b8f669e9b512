"""A filter extender on loopback. kube-scheduler offers it the nodes that have passed all of its own filters."""

import http.server
import json
import threading

PASSED = "passed:"


class Extender(http.server.ThreadingHTTPServer):
    """Refuses each node with the reason PASSED + its name, which the scheduler copies into the pod's condition.

    A pod whose name is in `choices` may be bound instead, to the nodes that its function picks from those offered."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.choices = {}
        self.configuration = {"urlPrefix": f"http://127.0.0.1:{self.server_port}", "filterVerb": "filter",
                              "nodeCacheCapable": True, "httpTimeout": "120s"}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def filter(self, pod, offered):
        choose = self.choices.get(pod["metadata"]["name"])
        kept = choose(sorted(offered)) if choose else []
        return {"NodeNames": kept, "FailedNodes": {name: PASSED + name for name in offered if name not in kept}}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # else each reply waits 40 ms between its headers and its body

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(self.server.filter(asked["Pod"], asked["NodeNames"])).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
