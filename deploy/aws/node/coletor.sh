#!/bin/bash
# `coletor` with the cluster's settings, for a Session Manager shell.
set -a
# shellcheck source=/dev/null
source /etc/coletor.env
exec /opt/coletor/venv/bin/coletor "$@"
