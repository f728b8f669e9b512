"""A stand-in for virt-api's two guards on a VMI: only KubeVirt's accounts may change its status or its spec."""

import base64
import http.server
import json
import ssl
import threading

from .kubevirt import account, admission_webhook
from .objects import resource


class StandInGuards(http.server.ThreadingHTTPServer):
    """Admission webhooks under virt-api's names, which decide their order. `guards` says for which VMIs."""

    def __init__(self, cluster, guards):
        super().__init__(("127.0.0.1", 0), _Request)
        self._api, self.guards = cluster.api, guards
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.serving.cert, cluster.serving.key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.2], daemon=True).start()

        def register(kind, name, part):
            webhook = admission_webhook(self.server_port, cluster.authority.cert, part, "virtualmachineinstances", "UPDATE")
            webhook["matchConditions"] = [{"name": "changed", "expression": (
                f"!request.userInfo.username.startsWith('{account('')}') && "
                f"has(oldObject.{part}) && (!has(object.{part}) || object.{part} != oldObject.{part})")}]
            return self._api.apply(resource("admissionregistration.k8s.io/v1", kind, name, webhooks=[webhook]))

        self._configurations = [register("MutatingWebhookConfiguration", "virt-api-mutator", "status"),
                                register("ValidatingWebhookConfiguration", "virt-api-validator", "spec")]

    def stop(self):
        for configuration in self._configurations:
            self._api.delete(configuration)
        self.shutdown()
        self.server_close()


class _Request(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        response = review["response"] = {"uid": request["uid"], "allowed": True}
        if self.server.guards(request["oldObject"]):
            if self.path.startswith("/spec"):
                response.update(allowed=False, status={"code": 422, "message": "update of VMI object is restricted"})
            else:
                patch = [{"op": "add", "path": "/status", "value": request["oldObject"]["status"]}]
                response.update(patchType="JSONPatch", patch=base64.b64encode(json.dumps(patch).encode()).decode())
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
