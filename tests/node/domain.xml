<domain type="qemu">
  <name>guest</name>
  <memory unit="b">{guest}</memory>
  <maxMemory slots="1" unit="GiB">1</maxMemory>
  <cpu><numa><cell id="0" cpus="0" memory="{guest}" unit="b"/></numa></cpu>
  <!-- The guest has no operating system that would touch its RAM. Only its network boot ROM ever runs. -->
  <memoryBacking><allocation mode="{allocation}"/></memoryBacking>
  <os><type arch="x86_64" machine="pc">hvm</type><boot dev="network"/></os>
  <features><acpi/><tcg><tb-cache unit="MiB">8</tb-cache></tcg></features>
  <devices>
    <interface type="vdpa"><source dev="/dev/vhost-vdpa-0"/></interface>
    <interface type="vdpa"><source dev="/dev/vhost-vdpa-1"/></interface>
    <controller type="usb" model="none"/>
    <memballoon model="none"/>
  </devices>
</domain>
