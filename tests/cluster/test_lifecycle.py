"""Replicas come and go, and certificates change, while pods are being created."""

import base64
import contextlib
import signal

import pytest

from cluster.harness import eventually
from cluster.harness.load import UNPATCHED, Load, attach, set_ratio
from cluster.harness.network import Service
from cluster.harness.pki import Authority

# With this policy the API server reports a lost request, where it would otherwise go on without a patch.
STRICT = {"webhook": {"failurePolicy": "Fail", "timeoutSeconds": 30, "drainSeconds": 2}}


@pytest.fixture
def replicated(api, namespace, chart):
    """Starts two replicas at once, behind a Service, in a cluster where attachment pods need their patch."""
    with contextlib.ExitStack() as stack:
        def start(values, *flags):
            set_ratio(api, namespace, 2)
            vmfit = chart(values)
            for replica in [vmfit.start_replica(*flags), vmfit.start_replica(*flags)]:
                replica.wait_until_ready()
            stack.enter_context(Service(vmfit))
            vmfit.wait_until_called()
            return vmfit

        yield start


def patches_by(replica):
    return replica.metric("vmfit_webhook_requests_total", outcome="patched")


def presented(replica, authority):
    """The certificate that a new connection gets. Fails unless it is trusted."""
    with contextlib.closing(replica.connect(authority)) as connection:
        return connection.sock.getpeercert()["serialNumber"]


@pytest.mark.parametrize("flags, complaint", [
    ("", "pass either --tls-cert-file"),
    ("--tls-cert-file=a --tls-key-file=b --certificate-secret=c --certificate-host=d", "pass either"),
    ("--tls-cert-file=/missing --tls-key-file=/missing", "cannot read /missing"),
    ("--tls-cert-file=/dev/null --tls-key-file=/dev/null", "the certificate cannot be read"),
    ("--tenant-overhead=2GB", "--tenant-overhead"),
    ("--drain=soon", "--drain"),
    ("--certificate-lifetime=1s", "at least 10s")])
def test_a_replica_that_cannot_start_says_why(cluster, flags, complaint):
    result = cluster.vmfit("webhook", "--listen=127.0.0.1:0", "--status-listen=127.0.0.1:0", *flags.split())
    assert result.returncode == 2 and complaint in result.stderr


def test_a_rolling_update_loses_no_request(api, namespace, replicated):
    vmfit = replicated(STRICT)
    with Load(api, namespace) as load:
        for old in list(vmfit.replicas):
            eventually(lambda: patches_by(old) >= 10)
            vmfit.start_replica().wait_until_ready()
            old.process.signal(signal.SIGTERM)
            eventually(lambda: old.status("/readyz") == (503, "shutting down\n"))
            assert old.process.wait() == 0
        load.wait_for(20, "40M")

    assert list(load.outcomes) == ["40M"]


def test_replicas_renew_their_certificate_together_and_lose_no_request(api, namespace, replicated):
    vmfit = replicated(STRICT, "--certificate-lifetime=18s")

    def serials():
        return {presented(replica, bundle) for bundle in vmfit.bundles() for replica in vmfit.replicas}

    (first,) = serials()
    with Load(api, namespace, threads=2) as load:
        eventually(lambda: first not in serials())
        load.wait_for(20, "40M")

    assert list(load.outcomes) == ["40M"]
    assert len(serials()) == 1
    messages = [line["message"] for replica in vmfit.replicas for line in replica.logs()]
    assert messages.count("issued a certificate") == 2


def test_a_lost_bundle_and_a_damaged_secret_are_repaired(api, chart):
    vmfit = chart().start("--certificate-lifetime=40s")
    before = vmfit.bundles()
    api.patch(vmfit.manifest("MutatingWebhookConfiguration", "vmfit"),
              [{"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"}])
    eventually(lambda: vmfit.bundles() == before)

    api.patch(vmfit.manifest("Secret", "vmfit-webhook-self-issued"), {"data": {"tls.key": "bm9uc2Vuc2U="}})
    eventually(lambda: vmfit.bundles().isdisjoint(before), timeout=15)
    vmfit.wait_until_called()


def test_certificate_files_are_reloaded_and_a_bad_pair_is_passed_over(api, namespace, replicated, tmp_path):
    authority = Authority(tmp_path)
    trusted, pair = authority.cert.read_text(), authority.issue("tls", ["127.0.0.1"])
    certificate = {"source": "secret", "secretName": "tls", "caBundle": trusted}
    vmfit = replicated({**STRICT, "certificate": certificate},
                       f"--tls-cert-file={pair.cert}", f"--tls-key-file={pair.key}")
    replica = vmfit.replicas[0]
    first, renewed = presented(replica, trusted), authority.issue("renewed", ["127.0.0.1"])

    with Load(api, namespace) as load:
        renewed.cert.replace(pair.cert)
        eventually(lambda: "does not belong" in replica.logs()[-1].get("error", ""))
        assert presented(replica, trusted) == first
        renewed.key.replace(pair.key)
        eventually(lambda: all(presented(each, trusted) != first for each in vmfit.replicas))
        load.wait_for(20, "40M")

    assert list(load.outcomes) == ["40M"]


def test_a_certificate_in_the_secret_that_is_not_yet_valid_is_replaced(api, chart, tmp_path):
    vmfit = chart()
    early = Authority(tmp_path).issue("early", ["127.0.0.1"], in_days=5)
    data = {"tls.crt": base64.b64encode(early.cert.read_bytes()).decode(),
            "tls.key": base64.b64encode(early.key.read_bytes()).decode()}
    api.patch(vmfit.manifest("Secret", "vmfit-webhook-self-issued"), {"data": data})

    replica = vmfit.start_replica(port=vmfit.port).wait_until_ready()
    assert "issued a certificate" in [line["message"] for line in replica.logs()]
    vmfit.wait_until_called()


@pytest.mark.parametrize("in_days", [5, -5], ids=["early", "expired"])
def test_certificate_files_that_are_not_valid_now_are_passed_over(chart, tmp_path, in_days):
    authority = Authority(tmp_path)
    trusted, pair = authority.cert.read_text(), authority.issue("tls", ["127.0.0.1"])
    vmfit = chart({"certificate": {"source": "secret", "secretName": "tls", "caBundle": trusted}})
    flags = f"--tls-cert-file={pair.cert}", f"--tls-key-file={pair.key}"
    replica = vmfit.start_replica(*flags).wait_until_ready()
    first = presented(replica, trusted)

    authority.issue("tls", ["127.0.0.1"], in_days=in_days)
    eventually(lambda: any("is valid only from" in line.get("error", "") for line in replica.logs()), timeout=10)
    assert presented(replica, trusted) == first
    newcomer = vmfit.start_replica(*flags)
    eventually(lambda: "no valid certificate" in newcomer.status("/readyz")[1], ignoring=[OSError])
    authority.issue("tls", ["127.0.0.1"])
    newcomer.wait_until_ready()


def test_killed_replicas_fail_open_and_never_give_a_wrong_patch(api, namespace, replicated):
    vmfit = replicated({})
    with Load(api, namespace) as load:
        for replica in vmfit.replicas:
            load.wait_for(20, "40M")
            replica.process.kill()
        load.wait_for(20, UNPATCHED)
        vmfit.replicas[0].process.start()
        load.wait_for(20, "40M")

    assert set(load.outcomes) == {"40M", UNPATCHED}


def test_a_restart_of_the_api_server_never_gives_a_wrong_patch(cluster, api, namespace, install):
    set_ratio(api, namespace, 2)
    replica = install().replicas[0]

    with Load(api, namespace, threads=2) as load:
        load.wait_for(20, "40M")
        cluster.restart_api_server(meanwhile=lambda: eventually(lambda: not replica.ready()))
        load.wait_for(20, "40M")
    assert [outcome for outcome in load.outcomes if outcome[0].isdigit()] == ["40M"]
    assert not [outcome for outcome in load.outcomes if "provided ratio" in outcome]

    set_ratio(api, namespace, 4)
    eventually(lambda: attach(api, namespace) == "20M")
