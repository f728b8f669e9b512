"""The API server takes up to a second to put a ValidatingAdmissionPolicy in force, and does not say when it has."""

import secrets

from .objects import resource
from .process import eventually

NAME = "harness-marker"


def wait_for_policies(api):
    """Returns once every policy and binding that was applied or deleted before the call has taken effect.

    The API server reads each of the two kinds in order, so that is so once a later change of both has."""
    marker, version = secrets.token_hex(8), "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
    api.apply(resource(version, "ValidatingAdmissionPolicy", NAME, spec={
        "matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "message": marker}]}))
    api.apply(resource(version, "ValidatingAdmissionPolicyBinding", NAME, spec={
        "policyName": NAME, "validationActions": ["Deny"],
        "matchResources": {"objectSelector": {"matchLabels": {NAME: marker}}}}))
    probe = resource("v1", "ConfigMap", NAME, "default", {NAME: marker})
    eventually(lambda: marker in (api.refusal(probe) or ""))
