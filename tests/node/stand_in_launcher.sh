#!/bin/sh
# A stand-in for KubeVirt's virt-launcher. Like it, this runs libvirt in session mode as an ordinary user,
# and listens on a socket for as long as it lives. Unlike it, what it takes there are shell commands.
# Its arguments, if it has any, are a program that serves the real launcher's calls beside that.
set -e
mkdir -p "$XDG_CONFIG_HOME/libvirt"
printf '%s\n' 'stdio_handler = "file"' 'security_driver = "none"' 'cgroup_controllers = []' 'namespaces = []' \
  'max_core = 0' >"$XDG_CONFIG_HOME/libvirt/qemu.conf"
virtqemud &
"$@" &
exec socat -t 600 UNIX-LISTEN:/var/run/kubevirt/sockets/shell-sock,fork EXEC:sh,stderr
