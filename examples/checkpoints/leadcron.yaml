# yaml-language-server: $schema=../../docs/leadcron.schema.json
# leadcron run -c examples/checkpoints/leadcron.yaml
leader:
  role: exports
shutdown-grace: 0s # a deploy need not wait for the command

jobs:
  export:
    fixed-rate: 1h
    on-interrupt: resume
    command: |
      page=$(cat "$LEADCRON_CHECKPOINT")
      while [ "$((page += 1))" -le 60 ]; do
        sleep 0.1 # the work
        echo "exported page $page for $LEADCRON_RUN_ID"
        echo "$page" > "$LEADCRON_CHECKPOINT"
      done
