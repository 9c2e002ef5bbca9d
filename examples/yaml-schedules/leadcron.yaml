# yaml-language-server: $schema=../../docs/leadcron.schema.json
leader:
  role: shop
time-zone: America/New_York

# An entry with no command and no http belongs to the Go job of its name.
jobs:
  sync:
    fixed-delay: 2s
    timeout: 1m
  cleanup:
    schedule: "30 3 * * SUN"
    catch-up: none
