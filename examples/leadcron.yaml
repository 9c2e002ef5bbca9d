# yaml-language-server: $schema=../docs/leadcron.schema.json
#
# Run this in two terminals. One leads; stop it, and the other goes on with the next tick.
#
#   go run ./cmd/leadcron run -c examples/leadcron.yaml
leader:
  role: demo

jobs:
  hello:
    schedule: "*/2 * * * * *" # six fields: seconds come first
    catch-up: all
    command: echo "tick $LEADCRON_TICK ran on $LEADCRON_IDENTITY in term $LEADCRON_TERM"

  digest:
    schedule: "0 6 * * MON-FRI"
    time-zone: Europe/Berlin
    timeout: 10m
    retries: 2
    command: [echo, "good morning"]

  heartbeat:
    fixed-rate: PT30S
    leader-only: false # on every replica
    command: echo "$LEADCRON_IDENTITY is alive"
