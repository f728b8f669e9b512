"""A hook sidecar for KubeVirt's launcher. libvirt 9.0 takes `maxMemory` only with a slot and a NUMA cell,
which the later libvirt in KubeVirt's own image adds by itself."""

import os
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import grpc

from stand_in_launcher.wire import field, fields

SOCKET = "/var/run/kubevirt-hooks/numa/hook.sock"


def info(_request, _context):
    return field(1, b"numa") + field(3, field(1, b"OnDefineDomain")) + field(4, b"v1alpha1")


def on_define_domain(request, _context):
    domain = ElementTree.fromstring(fields(request)[1])
    domain.find("maxMemory").set("slots", "1")
    if domain.find("cpu/numa") is None:
        memory = domain.find("memory")
        ElementTree.SubElement(ElementTree.SubElement(domain.find("cpu"), "numa"), "cell", id="0", memory=memory.text,
                               unit=memory.get("unit"), cpus=f"0-{int(domain.findtext('vcpu')) - 1}")
    return field(1, ElementTree.tostring(domain))


def main():
    services = {"kubevirt.hooks.info.Info": ("Info", info),
                "kubevirt.hooks.v1alpha1.Callbacks": ("OnDefineDomain", on_define_domain)}
    server = grpc.server(ThreadPoolExecutor(1), [
        grpc.method_handlers_generic_handler(service, {name: grpc.unary_unary_rpc_method_handler(method)})
        for service, (name, method) in services.items()])
    os.mkdir(os.path.dirname(SOCKET))
    server.add_insecure_port(f"unix:{SOCKET}")
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main()
