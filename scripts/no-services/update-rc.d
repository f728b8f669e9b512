#!/bin/sh
# See deb-systemd-helper.
PATH=${PATH#*:}
[ "${2-}" != defaults ] || set -- "$1" defaults-disabled
exec update-rc.d "$@"
