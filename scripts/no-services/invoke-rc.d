#!/bin/sh
# Starts and stops nothing; see deb-systemd-helper.
