"""What `top` refuses before it asks anybody. tests/cluster has the rest."""
import pytest

URL = "--prometheus=http://127.0.0.1:1"


@pytest.mark.parametrize("arguments, cause", [
    (["pods"], "is not vms, nodes, namespaces"),
    (["vm/a", "node/b"], "one kind at a time"),
    (["-l", "a in b"], "is not a label query"),
    (["--timeout=0"], "--timeout takes a time"),
    (["--watch", "--interval=1ms"], "--interval takes a time of 1s or more"),
    (["--watch", "-o", "html"], "cannot --watch"),
    (["--history=7d"], "need --prometheus"),
    (["-A", URL, "--history=1m"], "from 5m to 400d"),
    (["-A", URL, "--history=soon"], "from 5m to 400d"),
    (["-A", URL, "--prometheus-token-file=/nonexistent"], "only to an https URL"),
    (["-A", "--prometheus=file:///nonexistent"], "an http or https URL"),
    (["-A", "--prometheus=https://me:hunter2@127.0.0.1:1"], "can have no user, password"),
    (["-A", "--prometheus=localhost:9090"], "an http or https URL"),
    ([URL], "with -n or -A none is needed"),
    (["-A", URL], "cannot query Prometheus: no answer from http://127.0.0.1:1"),
])
def test_bad_usage_names_its_cause(vmfit, arguments, cause):
    result = vmfit("top", *arguments)

    assert (result.status, result.out) == (2, "")
    assert cause in result.err and "hunter2" not in result.err
