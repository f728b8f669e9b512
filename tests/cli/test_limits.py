"""Lists whose length costs more than a look at each entry. A tenant can send these to the webhook too."""
import pytest

from cli.manifests import resource, vm


def with_volumes(count):
    return vm(template={"volumes": [{"name": f"v{i}", "containerDisk": {"image": "i"}} for i in range(count)]})


def kata_pod_with(containers):
    return resource("v1", "Pod", "p", spec={"runtimeClassName": "kata", "containers": containers})


def test_as_many_volumes_as_kubevirt_allows_are_sized(vmfit):
    assert len(vmfit.explain(with_volumes(256)).item["containers"]) > 256


@pytest.mark.parametrize("workload, cause", [
    (with_volumes(257), "spec.template.spec.volumes: 257 entries are over the limit of 256"),
    (kata_pod_with([{"name": f"c{i}"} for i in range(1025)]), "1025 entries are over the limit of 1024"),
    (kata_pod_with([{"name": f"c{i}", "resources": {"limits": {f"example.com/d{i}": 1}}} for i in range(257)]),
     "more resources than the limit of 256"),
    (vm(annotations={f"overhead.vmfit.io/a{i}": "1Mi" for i in range(257)}),
     "257 annotations that bear on size are over the limit of 256"),
], ids=["volumes", "containers", "resources", "annotations"])
def test_a_list_that_would_be_slow_to_size_is_refused(vmfit, workload, cause):
    outcome = vmfit.check(workload)
    assert outcome.status == 2
    assert cause in outcome.err


def test_too_many_hook_sidecars_are_not_sized(vmfit):
    hooked = vm(annotations={"hooks.kubevirt.io/hookSidecars": str([{}] * 257)})
    assert vmfit.explain(hooked).item["refused"] == ["257 hook sidecars are over vmfit's limit of 256"]
