#!/bin/bash
# `coletor` with the cluster's settings, for a Session Manager shell.
set -a
# shellcheck source=/dev/null
source /etc/coletor.env
# The search index goes under the home, and the service's own is not this user's to write.
export COLETOR_HOME=$HOME/coletor-data
exec /opt/coletor/venv/bin/coletor "$@"
