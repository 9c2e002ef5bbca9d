# yaml-language-server: $schema=../../docs/leadcron.schema.json
leader:
  role: search
  # In a pod with two containers, name the daemon's, so that its death can be proven.
  container: leadcron

jobs:
  reindex:
    fixed-rate: 5s
    timeout: 1m
    retries: 3
    http:
      url: http://${SERVICE_ADDRESS:localhost:8081}/tasks/reindex
