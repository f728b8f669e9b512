"""What a pod that can reach vmfit's ports learns of other tenants. Such a pod is a caller on loopback here."""

import json
import urllib.error

import pytest

from cluster.harness import ApiError, eventually
from cluster.harness.agent import METRICS_SECRET, metrics_token
from cluster.harness.install import CONFIGURATIONS, NAMESPACE
from cluster.harness.measured import wait_until_measured
from cluster.harness.network import Service
from cluster.harness.objects import resource, vm


def post_review(vmfit, replica, path, item):
    (trusted,) = vmfit.bundles()
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "kind": {"kind": item["kind"]}, "namespace": item["metadata"]["namespace"],
        "object": item}}
    connection = replica.connect(trusted)
    connection.request("POST", path, json.dumps(review), {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, response.read().decode()


@pytest.fixture
def large_vm(api, namespace):
    """One that the namespace's quota `confidential` has no room for."""
    api.create(resource("v1", "ResourceQuota", "confidential", namespace, spec={"hard": {"requests.memory": "3Gi"}}))
    return vm(namespace, guest="8Gi")


def test_the_webhook_answers_only_the_api_server(api, namespace, large_vm, install):
    vmfit = install()
    vmfit.settle()
    replica, paths = vmfit.replicas[0], vmfit.paths()
    assert "confidential" in api.create(large_vm, dry_run=True).warnings[0]

    secret = paths["check.vmfit.io"]
    for path in ["/validate", "/mutate", "/scale", "/", "/validate/", secret[:-1], secret + "0", "/validate/" + "0" * 32]:
        status, text = post_review(vmfit, replica, path, large_vm)
        assert "confidential" not in text and status == 403, path
    assert "confidential" in post_review(vmfit, replica, secret, large_vm)[1]
    assert replica.metric("vmfit_http_refused_total", cause="unknown-path") == 8

    tenant = api.impersonating(f"system:serviceaccount:{namespace}:default")
    with pytest.raises(ApiError, match="403"):
        tenant.get(CONFIGURATIONS[1], "vmfit")
    shown = replica.status("/metrics")[1] + replica.status("/readyz")[1] + replica.process.log.read_text()
    assert not [path for path in paths.values() if path in shown]

    replica.process.kill()
    assert not api.create(large_vm, dry_run=True).warnings  # a call that fails open does not quote its URL


def test_replicas_agree_on_the_paths_and_replace_one_that_is_removed(api, large_vm, chart):
    vmfit = chart()
    replicas = [vmfit.start_replica(), vmfit.start_replica()]
    for replica in replicas:
        replica.wait_until_ready()

    def statuses(path):
        return {post_review(vmfit, replica, path, large_vm)[0] for replica in replicas}

    with Service(vmfit):
        vmfit.wait_until_called()
        before = vmfit.paths()
        eventually(lambda: statuses(before["check.vmfit.io"]) == {200})
        api.patch(api.get(CONFIGURATIONS[1], "vmfit"),
                  [{"op": "replace", "path": "/webhooks/0/clientConfig/url", "value": f"https://127.0.0.1:{vmfit.port}"}])
        eventually(lambda: api.create(large_vm, dry_run=True) and vmfit.paths()["check.vmfit.io"])
        after = vmfit.paths()
        eventually(lambda: (statuses(before["check.vmfit.io"]), statuses(after["check.vmfit.io"])) == ({403}, {200}))
    assert [name for name in before if before[name] != after[name]] == ["check.vmfit.io"]


def test_metrics_name_vms_only_to_the_holder_of_the_token(cluster, api, namespace, install, measured):
    vmfit = install({"agent": {"enabled": True}, "resize": {"enabled": True}})
    fleet = measured(vmfit)
    fleet.add_vm(namespace, "payroll", "node-a")
    agent = fleet.add_agent("node-a")
    wait_until_measured(agent, 1)

    def read(**headers):
        try:
            return agent.get("/metrics", headers)
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode()}"

    own = api.service_account_token(namespace, "default")
    for answer in [read(), *(read(Authorization=f"Bearer {token}") for token in ["", own, agent.token[:-1]])]:
        assert "payroll" not in answer and answer.startswith("403")
    assert "payroll" in read(Authorization=f"Bearer {agent.token}")
    assert agent.get("/healthz", {}) == agent.get("/readyz", {}) == "ok\n"
    for replica in vmfit.replicas + vmfit.controllers:
        code, text = replica.status("/metrics")
        assert code == 200 and not [name for name in (namespace, "payroll", "node-a") if name in text]

    # As docs/security.md says to replace the token.
    api.delete(vmfit.manifest("ServiceAccount", METRICS_SECRET))
    eventually(lambda: not api.find("Secret", METRICS_SECRET, NAMESPACE))
    agent.token_file.write_text("")
    assert read().startswith("403") and "token is missing" in cluster.vmfit("top", "-A").stderr
    for kind in ("ServiceAccount", "Secret"):
        api.apply(vmfit.manifest(kind, METRICS_SECRET))
    renewed = metrics_token(api)
    assert "Secret vmfit-metrics" in cluster.vmfit("top", "-A", "--timeout=60s").stdout
    agent.token_file.write_text(renewed)
    assert read(Authorization=f"Bearer {agent.token}").startswith("403")
    assert "payroll" in cluster.vmfit("top", "-A", "--timeout=60s").stdout
