<!-- The stand-in launcher's domain: in all that matters to a resize, what KubeVirt makes of the same VMI. -->
<domain type="qemu">
  <name>{name}</name>
  <memory unit="b">{guest}</memory>
  <maxMemory slots="1" unit="b">{max_guest}</maxMemory>
  <vcpu current="{vcpus}">{max_vcpus}</vcpu>
  <cpu>
    <model>qemu64</model>
    <topology sockets="{max_vcpus}" cores="1" threads="1"/>
    <numa><cell id="0" cpus="0-{last_vcpu}" memory="{guest}" unit="b"/></numa>
  </cpu>
  <os>
    <type arch="x86_64" machine="q35">hvm</type>
    <kernel>{boot}/vmlinuz</kernel>
    <initrd>{boot}/initrd</initrd>
    <cmdline>{arguments}</cmdline>
  </os>
  <features><acpi/></features>
  <devices>
    <controller type="usb" model="none"/>
    <serial type="unix">
      <source mode="bind" path="{console}"/>
      <log file="{console}-log"/>
    </serial>
    <memballoon model="virtio" freePageReporting="on"><stats period="{statistics_period}"/></memballoon>
  </devices>
</domain>
