<domain type="qemu">
  <name>guest</name>
  <memory unit="b">{guest}</memory>
  <maxMemory slots="1" unit="b">{max_guest}</maxMemory>
  <vcpu current="1">2</vcpu>
  <cpu>
    <topology sockets="2" cores="1" threads="1"/>
    <numa><cell id="0" cpus="0-1" memory="{guest}" unit="b"/></numa>
  </cpu>
  <os><type arch="x86_64" machine="pc">hvm</type></os>
  <features><acpi/><tcg><tb-cache unit="MiB">8</tb-cache></tcg></features>
  <devices>
    {interfaces}
    <controller type="usb" model="none"/>
    <memballoon model="none"/>
  </devices>
</domain>
