#!/bin/sh
# Runs a command in a network of its own that has only loopback, where the system allows that.
# TensorFlow's servers, which the tests start, cannot be told to listen on one interface.
if unshare --map-root-user --net --mount ip link set lo up 2>/dev/null; then
  # Whatever opens a bucket path looks for this first.
  export ONLY_LOOPBACK=1
  exec unshare --map-root-user --net --mount sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
echo "No private network is available: test servers will listen on every interface." >&2
exec "$@"
