"""What the other tests take for granted."""

import pytest

from cluster.harness import ApiError, eventually
from cluster.harness.objects import amount, pod, resource, resources_of, vm


def test_a_plain_vm_gets_the_launcher_of_kubevirt_1_9(kubevirt, namespace):
    """Holds for the stand-in and for the real programs, and so keeps the two alike."""
    instance, launcher = kubevirt.start(vm(namespace, guest="2Gi", sockets=2))

    assert amount(instance["spec"]["domain"]["memory"]["maxGuest"]) == amount("8Gi")
    assert amount(resources_of(launcher, "compute")["requests"]["memory"]) == amount("2324Mi")
    assert resources_of(launcher, "compute")["requests"]["cpu"] == "200m"
    assert resources_of(launcher, "guest-console-log") == {"requests": {"cpu": "5m", "memory": "35M"},
                                                           "limits": {"cpu": "15m", "memory": "60M"}}


def test_rbac_and_quotas_are_enforced(api, namespace):
    with pytest.raises(ApiError, match="forbidden"):
        api.impersonating("nobody").list("Pod", namespace)

    api.create(resource("v1", "ResourceQuota", "none", namespace, spec={"hard": {"pods": "0"}}))
    eventually(lambda: api.get("ResourceQuota", "none", namespace)["status"].get("used"))
    assert "exceeded quota" in eventually(lambda: api.refusal(pod(namespace)))
