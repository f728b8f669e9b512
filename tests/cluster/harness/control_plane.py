"""Real etcd, kube-apiserver and kube-controller-manager, on loopback. There is no node and no scheduler."""

import json
import secrets
import subprocess
from pathlib import Path

from output_schemas import validate_output

from .api import Api, ApiError
from .objects import resource
from .pki import Authority
from .process import VMFIT, Process, clean_environment, eventually, free_port, tool

CONTROLLERS = ["resourcequota", "serviceaccount", "serviceaccount-token", "garbage-collector", "namespace",
               "clusterrole-aggregation"]


class ControlPlane:
    """`api` and `kubeconfig` are an administrator's. The API server's certificate also covers `hosts`.
    With a `pod_network`, the API server reaches pods and nodes only through that. `controllers` are added to the few
    that all tests need."""

    command_seconds = 120

    def __init__(self, folder, hosts=(), pod_network=None, controllers=()):
        self.pod_network, self._controller_names = pod_network, [*CONTROLLERS, *controllers]
        self.folder = Path(folder)
        self.port, self.etcd_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.authority = Authority(self.folder)
        self.serving = self.authority.issue("loopback", ["127.0.0.1", "api.test", *hosts])
        self.api = Api(self.port, self.authority.cert, secrets.token_hex())
        self.kubeconfig = self.write_kubeconfig("admin", self.api.token)
        self._processes = []

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self._processes):
            process.kill()

    def spawn(self, name, command, env=None):
        """A process that ends with the control plane, if not before. Its log is NAME.log in `folder`."""
        self._processes.append(Process(command, self.folder / f"{name}.log", env))
        return self._processes[-1]

    def has_controllers(self):
        return self._controllers.running()

    def stop_controllers(self):
        self._controllers.kill()

    def restart_api_server(self, meanwhile=lambda: None):
        had_controllers = self.has_controllers()
        self.api_server.kill()
        self.stop_controllers()  # their informers would back off for up to 30 s
        try:
            meanwhile()
        finally:
            self.api_server.start()
            self.api_server.wait_until(self._ready, timeout=300)
            if had_controllers:
                self._controllers.start()

    def write_kubeconfig(self, name, token=None, namespace="default", cluster=None, user=None):
        path = self.folder / f"{name}.kubeconfig"
        cluster = {"server": self.url, "certificate-authority": str(self.authority.cert), **(cluster or {})}
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user or {"token": token}}],
            "contexts": [{"name": name,
                          "context": {"cluster": name, "user": name, "namespace": namespace}}]}))
        return path

    def create_namespace(self, name, labels=None):
        self.api.apply(resource("v1", "Namespace", name, labels=labels))
        self.api.apply(resource("v1", "ServiceAccount", "default", name))  # sooner than the controller
        return name

    def set_quota(self, namespace, hard):
        """Returns once it is enforced."""
        self.api.apply(resource("v1", "ResourceQuota", "quota", namespace, spec={"hard": hard}))
        eventually(lambda: self.api.get("ResourceQuota", "quota", namespace)["status"].get("hard") == hard)

    def kubectl(self, *arguments, **options):
        return self.run(tool("kubectl"), "--cache-dir", self.folder / "kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self.run(tool("helm"), *arguments, **options)

    def vmfit(self, *arguments, **options):
        done = self.run(VMFIT, *arguments, **options)
        validate_output(arguments, done.stdout)
        return done

    def run(self, *command, stdin="", kubeconfig=None):
        """Runs to the end, as the administrator unless `kubeconfig` says otherwise. Checks no exit status."""
        env = clean_environment(KUBECONFIG=str(kubeconfig or self.kubeconfig), HOME=str(self.folder))
        return subprocess.run([str(word) for word in command], input=stdin, env=env, text=True,
                              capture_output=True, timeout=self.command_seconds, check=False)

    def _start(self):
        etcd, peers = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, free_port()))
        self.spawn("etcd", [
            tool("etcd"), f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync", "--election-timeout=500",
            f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}", f"--initial-cluster=default={peers}"])

        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self.api.token},admin,admin,system:masters\n")
        signing = self.authority.issue("service-accounts")
        self.api_server = self.spawn("kube-apiserver", [
            tool("kube-apiserver"), f"--etcd-servers={etcd}", f"--secure-port={self.port}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.serving.cert}", f"--tls-private-key-file={self.serving.key}",
            "--authorization-mode=Node,RBAC", f"--token-auth-file={tokens}",
            f"--client-ca-file={self.authority.cert}", f"--service-account-issuer={self.url}",
            f"--service-account-key-file={signing.cert}", f"--service-account-signing-key-file={signing.key}",
            "--service-cluster-ip-range=10.0.0.0/24", "--allow-privileged",
            *(self.pod_network.api_server_flags() if self.pod_network else []),
            # virt-api and virt-controller need these.
            f"--requestheader-client-ca-file={Authority(self.folder, 'front-proxy').cert}",
            "--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-", "--feature-gates=ImageVolume=true",
            "--requestheader-allowed-names=front-proxy"], env={"GOGC": "400", "GOMEMLIMIT": "10GiB"})
        self.api_server.wait_until(self._ready)

        self._controllers = self.spawn("kube-controller-manager", [
            tool("kube-controller-manager"), f"--kubeconfig={self.kubeconfig}", "--secure-port=0",
            "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000",
            f"--service-account-private-key-file={signing.key}", f"--root-ca-file={self.authority.cert}",
            "--controllers=" + ",".join(f"{name}-controller" for name in self._controller_names)])

    def _ready(self):
        try:
            return self.api.request("GET", "/readyz")
        except ApiError:
            return False
