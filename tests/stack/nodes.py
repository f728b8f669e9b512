"""Emulated nodes with systemd, a kubelet, containerd and KVM, which are joined by one cable."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from cluster.harness import ROOT, VMFIT, free_port
from cluster.harness.network import _connect, _splice
from cluster.harness.pod_network import PodNetwork
from guest import linux
from node import machine
from node.kubelet import API_SERVICE, IMAGE, configure_kubelet

RECIPE = Path(__file__).parent / "machine"
KUBEVIRT_IMAGE = "localhost/kubevirt:1"
BOOT_DISK = "/var/guest/boot.img"
MEMORY = "5632M"  # of each; with QEMU itself, both stay within 12Gi
ARGUMENTS = "init=/usr/lib/systemd/systemd systemd.unit=node.target lsm=yama intel_iommu=on iommu=pt"
PROGRAMS = ("virt-handler", "virt-chroot", "virt-launcher", "virt-launcher-monitor", "container-disk", "node-labeller.sh")
OPTIONAL_PROGRAMS = ("libvirt-hook-client", "sidecar-shim")
# QEMU's `edu`, a PCI device that needs no driver.
PASSTHROUGH_ID, PASSTHROUGH_DEVICES = "1234:11E8", 2
SHARED_DISK, VDPA_DEVICE = "/dev/vdb", "/dev/vhost-vdpa-0"


class NodeTunnel(PodNetwork):
    """The API server's way to pods: a proxy on one node. It goes to a Service's endpoints, so no kube-proxy is needed."""

    def __init__(self):
        super().__init__()
        self.port = free_port()

    def api_server_flags(self):
        return [*super().api_server_flags(), "--enable-aggregator-routing"]

    def finish_request(self, client, _):
        with contextlib.suppress(OSError):
            _splice(client, _connect(self.port))


def build(folder):
    tools = subprocess.check_output([ROOT / "scripts/cluster-tools", "kubelet"], text=True).strip()
    return machine.build(f"{tools}/kubelet", folder, RECIPE, arguments=ARGUMENTS)


def make_boot_disk(path):
    """`kernelBoot` would add three containers to each launcher, and each takes seconds to start."""
    guest = linux.build()
    subprocess.run(["sh", "-ec", f"""/sbin/mkfs.vfat -C {path} 32768; syslinux --install {path}
                    mcopy -i {path} {guest}/vmlinuz {guest}/initrd ::; mcopy -i {path} - ::syslinux.cfg"""],
                   input=f"default vmlinuz initrd=initrd {linux.ARGUMENTS} mitigations=off\n", text=True, check=True,
                   capture_output=True)


def make_payload(folder, programs):
    """A disk with what changes from run to run: KubeVirt's programs, vmfit's image and the guest's disk."""
    files = folder / "payload"
    (files / "programs").mkdir(parents=True)
    for name in (*PROGRAMS, *(name for name in OPTIONAL_PROGRAMS if (programs / name).exists())):
        shutil.copy(programs / name, files / "programs")
    subprocess.run([ROOT / "scripts/image", f"--binary={VMFIT}", f"--name={IMAGE['repository']}:{IMAGE['tag']}",
                    f"--output={files}/vmfit.tar"], check=True, capture_output=True)
    make_boot_disk(files / "boot.img")
    subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", files, folder / "payload.ext4", "1G"],
                   check=True, capture_output=True)
    with open(folder / "shared-disk", "wb") as disk:
        disk.truncate(64 << 20)
    return folder / "payload.ext4"


class Node:
    """Number 1 or 2. The first also has an IOMMU with devices to pass through, and the far end of the tunnel."""

    def __init__(self, number, built, payload, cluster):
        self.name, self._number, self._cluster = f"node-{number}", number, cluster
        folder = payload.parent / self.name
        folder.mkdir()
        self.machine = machine.Machine(built, folder, hardware=self._hardware(payload), arguments=ARGUMENTS)
        self.run, self.write = self.machine.run, self.machine.write

    def _hardware(self, payload):
        first, folder = self._number == 1, payload.parent
        cable = [folder / f"cable-{number}" for number in (self._number, 3 - self._number)]
        forward = f",hostfwd=tcp:127.0.0.1:{self._cluster.pod_network.port}-:3128" if first else ""
        iommu = ["-device", "intel-iommu,intremap=on,caching-mode=on", *["-device", "edu"] * PASSTHROUGH_DEVICES]
        return [
            "-cpu", f"{machine.CPU},+svm,+npt", "-m", MEMORY, *(iommu if first else []),
            "-netdev", f"user,id=host,ipv6=off{forward}", "-device", "virtio-net-pci,netdev=host",
            "-netdev", f"dgram,id=cable,local.type=unix,local.path={cable[0]},remote.type=unix,remote.path={cable[1]}",
            "-device", f"virtio-net-pci,netdev=cable,mac=52:54:00:00:00:0{self._number}",
            "-drive", f"file={payload},id=payload,if=none,format=raw,readonly=on", "-device", "virtio-blk-pci,drive=payload",
            "-drive", f"file={folder}/shared-disk,id=shared,if=none,format=raw",
            "-device", "virtio-blk-pci,drive=shared,share-rw=on"]

    def join(self):
        """Returns once the kubelet has been started."""
        # Wake-ups are costly on an emulated CPU. So all that starts later has its timers merged, and pods go before
        # the periodic work of the kubelet and containerd.
        self.run("echo 10000000 >/proc/$PPID/timerslack_ns; systemctl set-property --runtime system.slice CPUWeight=10")
        self._connect()
        self._install()
        self._start_kubelet()

    def _connect(self):
        own, other = self._number, 3 - self._number
        self.write("/etc/cni/net.d/10-pods.conflist", json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [{
            "type": "ptp", "mtu": 9000,
            "ipam": {"type": "host-local", "subnet": f"10.244.{own}.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}))
        self.write("/etc/tinyproxy.conf", "Port 3128\nListen 10.0.2.15\nTimeout 3600\nLogLevel Critical\n")
        self.run(f"""
            hostname {self.name}
            ip link set eth1 up mtu 9000
            ip address add 192.168.77.{own}/24 dev eth1
            ip route add 10.244.{other}.0/24 via 192.168.77.{other}
            tinyproxy -c /etc/tinyproxy.conf >/dev/null 2>&1
            nft -f -""", stdin=f"""
            table ip api {{
                chain to {{
                    type nat hook prerouting priority dstnat
                    ip daddr {API_SERVICE} tcp dport 443 dnat to {machine.HOST}:{self._cluster.port}
                }}
                chain from {{
                    type nat hook postrouting priority srcnat
                    ip daddr {machine.HOST} masquerade
                }}
            }}
            """)

    def _install(self):
        # Importing an image of this size takes minutes here, so the programs are copied into the unpacked one.
        self.run(f"""
            mkdir -p /mnt
            mount -o ro /dev/vda /mnt
            install -D -m 666 /mnt/boot.img {BOOT_DISK}
            chmod 777 $(dirname {BOOT_DISK})
            cd $(dirname /var/lib/containerd/*overlayfs/snapshots/*/fs/etc/libvirt)/..
            cp /mnt/programs/* usr/bin/
            setcap cap_net_bind_service+ep usr/bin/virt-launcher-monitor
            chown 107 etc/libvirt/hooks
            chmod 1777 tmp
            for device in $(grep -lix 0x{PASSTHROUGH_ID[5:]} /sys/bus/pci/devices/*/device); do
              echo vfio-pci >${{device%/*}}/driver_override
              basename ${{device%/*}} >/sys/bus/pci/drivers_probe
            done
            # KubeVirt 1.9 mounts these wherever sysfs names them. Debian's kernel has none, and QEMU does not use them.
            mkdir -p /dev/vfio/devices
            for device in $(ls /sys/class/vfio-dev); do mknod /dev/vfio/devices/$device c 1 3; done""")
        self._offer_vdpa()
        self.machine.start_containerd()
        self.machine.import_image("/mnt/vmfit.tar")

    def _offer_vdpa(self):
        """In place of a device plugin, each container of the runtime `vdpa` gets the simulator's device."""
        numbers = self.run(f"""vdpa dev add name vdpa0 mgmtdev vdpasim_net; chmod 666 {VDPA_DEVICE}
            cat /sys/bus/vdpa/devices/vdpa0/vhost-vdpa-0/dev""")
        device = dict(zip(["major", "minor"], map(int, numbers.split(":"))), type="c")
        spec = {"ociVersion": "1.1.0", "process": {"cwd": "/", "capabilities": {}}, "root": {"path": "rootfs"},
                "mounts": [{"destination": path, "type": kind, "source": kind, "options": options} for path, kind, options in [
                    ("/proc", "proc", []), ("/dev", "tmpfs", ["mode=755"]), ("/sys", "sysfs", ["ro"]),
                    ("/dev/pts", "devpts", ["newinstance", "ptmxmode=0666"])]],
                "linux": {"namespaces": [{"type": kind} for kind in ("pid", "ipc", "uts", "mount", "network")],
                          "devices": [{**device, "path": VDPA_DEVICE, "fileMode": 0o666}],
                          "resources": {"devices": [{"allow": False, "access": "rwm"},
                                                    {**device, "allow": True, "access": "rw"}]}}}
        self.write("/etc/containerd/vdpa.json", json.dumps(spec))

    def _start_kubelet(self):
        command = configure_kubelet(self.machine, self._cluster, self.name, f"192.168.77.{self._number}", {
            "cgroupDriver": "systemd", "volumeStatsAggPeriod": "-1s", "clusterDNS": ["10.0.0.10"]})
        self.machine.spawn(command)
