"""The Kubernetes client against the real API server, seen through the webhook's cache."""

import json
import re
import time

import pytest

from cluster.harness import ApiError, eventually
from cluster.harness.install import NAMESPACE
from cluster.harness.kubevirt import minimal_definition
from cluster.harness.load import UNPATCHED, attach, set_ratio
from cluster.harness.network import FaultyNetwork, Tunnel
from cluster.harness.objects import attachment_pod, limit_range, policy, resource
from cluster.harness.pki import Authority

ACCOUNT = f"system:serviceaccount:{NAMESPACE}:vmfit-webhook"
# A watch that dies sooner counts as a failure, and is followed by a list.
HEALTHY_WATCH_SECONDS = 0.6


def start_with(cluster, vmfit, token=None, /, **entries):
    kubeconfig = cluster.write_kubeconfig(f"replica-{len(vmfit.replicas)}", token, NAMESPACE, **entries)
    return vmfit.start_replica(f"--kubeconfig={kubeconfig}")


def complains(replica, text):
    return eventually(lambda: any(text in line.get("error", "") for line in replica.logs()))


def test_a_client_certificate_with_impersonation(cluster, chart):
    vmfit = chart()
    pair = cluster.authority.issue("root", groups=["system:masters"])
    user = {"client-certificate": str(pair.cert), "client-key": str(pair.key)}

    start_with(cluster, vmfit, user={**user, "as": ACCOUNT}).wait_until_ready()
    assert complains(start_with(cluster, vmfit, user={**user, "as": "ann"}), 'User "ann" cannot list')


def test_an_exec_plugin_is_asked_again_after_a_401(cluster, chart, tmp_path):
    vmfit = chart()
    version, printed = "client.authentication.k8s.io/v1", tmp_path / "credential.json"

    def issue(token):
        printed.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential",
                                       "status": {"token": token}}))

    issue("revoked")
    replica = start_with(cluster, vmfit, user={"exec": {"apiVersion": version, "command": "cat",
                                                        "args": [str(printed)], "interactiveMode": "Never"}})
    assert complains(replica, "did not accept the credentials")
    issue(vmfit.token)
    replica.wait_until_ready()


def test_a_rotated_token_file_is_read_again(cluster, chart, tmp_path):
    vmfit = chart()
    token = tmp_path / "token"
    token.write_text("expired")
    replica = start_with(cluster, vmfit, user={"tokenFile": str(token)})
    assert complains(replica, "did not accept the credentials")
    token.write_text(vmfit.token)
    replica.wait_until_ready()


def test_a_proxy_and_a_server_name(cluster, chart):
    vmfit = chart()
    with Tunnel(cluster) as proxy:
        entry = {"server": f"https://localhost:{cluster.port}", "proxy-url": f"http://127.0.0.1:{proxy.port}"}
        named = {**entry, "tls-server-name": "api.test"}
        start_with(cluster, vmfit, vmfit.token, cluster=named).wait_until_ready()
        assert proxy.targets == {f"CONNECT localhost:{cluster.port}"}
        assert complains(start_with(cluster, vmfit, vmfit.token, cluster=entry), "subject name")


def test_a_server_from_another_authority_is_refused(cluster, chart, tmp_path):
    vmfit = chart()
    stranger = Authority(tmp_path, "stranger")
    replica = start_with(cluster, vmfit, vmfit.token, cluster={"certificate-authority": str(stranger.cert)})
    assert complains(replica, "certificate problem")
    assert not replica.ready()


@pytest.fixture
def faulty(cluster, api, namespace, chart):
    """A webhook behind a FaultyNetwork, which has seen a ratio of 2."""
    set_ratio(api, namespace, 2)
    vmfit = chart({"certificate": {"source": "secret", "secretName": "tls",
                                   "caBundle": cluster.authority.cert.read_text()}})
    vmfit.give_paths()
    with FaultyNetwork(cluster, vmfit.token) as network:
        def start(*flags):
            vmfit.start(f"--kubeconfig={network.kubeconfig}", f"--tls-cert-file={cluster.serving.cert}",
                        f"--tls-key-file={cluster.serving.key}", *flags)
            eventually(lambda: attach(api, namespace) == "40M")
            return vmfit

        network.start = start
        yield network


def lists_of(vmfit, kind):
    return vmfit.metric("vmfit_cache_lists_total", kind=kind)


def test_lists_are_read_page_by_page(api, namespace, faulty):
    for number in range(7):
        api.create(limit_range(namespace, f"range-{number}", min={"memory": "1M"}))
    faulty.divert = lambda path: path.replace("limitranges?limit=500", "limitranges?limit=3")
    vmfit = faulty.start()

    assert vmfit.metric("vmfit_cache_objects", kind="LimitRange") == len(api.list("LimitRange"))
    assert sum("limitranges" in path and "continue=" in path for path in faulty.paths) >= 2


def test_an_object_may_nest_deeper_than_vmfit_reads(api, namespace, install):
    def create_deep(name):
        fields = {}
        for _ in range(200):
            fields = {"f:x": fields}
        stored = api.create(limit_range(namespace, name, min={"memory": "1M"}))
        stored["metadata"]["managedFields"] = [{"manager": "deep", "operation": "Update", "apiVersion": "v1",
                                                "fieldsType": "FieldsV1", "fieldsV1": fields}]
        assert str(api.update(stored)).count("f:x") == 200

    create_deep("listed")
    vmfit = install()
    create_deep("watched")
    set_ratio(api, namespace, 4)

    eventually(lambda: attach(api, namespace) == "20M")
    assert lists_of(vmfit, "LimitRange") == 1


def test_a_watch_that_ends_or_is_dropped_resumes_without_a_list(api, namespace, faulty):
    def watches():
        return sum("limitranges?watch" in path for path in faulty.paths)

    vmfit = faulty.start("--watch-period=3s")
    eventually(lambda: watches() >= 2)
    time.sleep(HEALTHY_WATCH_SECONDS)
    faulty.drop()
    set_ratio(api, namespace, 4)

    eventually(lambda: attach(api, namespace) == "20M")
    assert lists_of(vmfit, "LimitRange") == 1


def test_a_silently_dead_connection_is_noticed(api, namespace, faulty):
    vmfit = faulty.start("--watch-period=2s")
    faulty.freeze()
    set_ratio(api, namespace, 4)

    eventually(lambda: attach(api, namespace) == "20M")
    assert complains(vmfit.replicas[0], "timed out")


def test_an_expired_version_leads_to_a_list_that_drops_what_is_gone(api, faulty, temporary):
    doomed = temporary(policy("doomed", memory={"perVM": "1Gi"}))
    vmfit = faulty.start()
    faulty.freeze()
    api.delete(doomed)
    assert vmfit.metric("vmfit_cache_objects", kind="OverheadPolicy") == 1

    def expire_once(path):
        if "overheadpolicies?watch" not in path:
            return path
        faulty.divert = lambda path: path
        return re.sub(r"resourceVersion=\d+", "resourceVersion=1", path)

    faulty.divert = expire_once
    time.sleep(HEALTHY_WATCH_SECONDS)
    faulty.drop()
    assert complains(vmfit.replicas[0], "too old resource version")
    eventually(lambda: vmfit.metric("vmfit_cache_objects", kind="OverheadPolicy") == 0)
    assert lists_of(vmfit, "OverheadPolicy") == 2


@pytest.mark.parametrize("status", [429, 403])
def test_no_patch_comes_from_a_cache_that_has_fallen_behind(api, namespace, faulty, status):
    vmfit = faulty.start()
    replica = vmfit.replicas[0]
    faulty.divert = lambda path: status if "limitranges" in path else path
    time.sleep(HEALTHY_WATCH_SECONDS)
    faulty.drop()
    eventually(lambda: "limitranges" in replica.status("/readyz")[1])
    set_ratio(api, namespace, 4)

    assert attach(api, namespace) == UNPATCHED
    with pytest.raises(ApiError) as refusal:
        api.create(attachment_pod(namespace))
    assert "admitted unchecked: the watch of limitranges" in refusal.value.warnings[0]
    assert vmfit.metric("vmfit_webhook_requests_total", outcome="not-synced") == 2
    assert vmfit.metric("vmfit_cache_synced", kind="LimitRange") == 0
    assert replica.status("/healthz")[0] == 200

    faulty.divert = lambda path: path
    eventually(lambda: attach(api, namespace) == "20M")
    assert lists_of(vmfit, "LimitRange") == (1 if status == 429 else 2)


def test_a_kind_may_be_installed_and_removed_at_any_time(api, namespace, install):
    vmfit = install()
    kind = "NetworkAttachmentDefinition"
    definition = minimal_definition("k8s.cni.cncf.io", "v1", kind, plural="network-attachment-definitions")

    api.define(definition)
    try:
        api.create(resource("k8s.cni.cncf.io/v1", kind, "storage", namespace))
        eventually(lambda: vmfit.metric("vmfit_cache_objects", kind=kind) == 1)
    finally:
        api.delete(definition)
    eventually(lambda: vmfit.replicas[0].logs()[-1].get("state") == "absent")
    vmfit.settle()
