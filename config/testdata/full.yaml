# Every key, each with a value that is not its default.
leader:
  enabled: false
  auto-startup: false
  role: billing
  roles: [reports, mail]
  balance: false
  backend: postgres
  identity: réplica-1
  namespace: shop
  config-map-name: locks
  leader-id-prefix: boss.
  create-config-map: false
  lease-name: billing-lock
  lease-duration: 30s
  renew-deadline: PT20S
  retry-period: 4s
  update-period: 2m
  yield-backoff: 5s
  require-ready: false
  container: app
  publish-failed-events: true
  dir: state
  dsn: postgres://app:s3cret@db/shop
  schema: cron
  write-budget: 1.5MiB
  history-retention: 30d
  history-rows: 5000
http:
  listen: 127.0.0.1:8080
  token: s3cret
time-zone: Asia/Tokyo
shutdown-grace: 1m30s
jobs:
  digest:
    schedule: "0 6 * * MON-FRI"
    time-zone: Europe/Berlin
    command: ./digest.sh --to "$USER" ${HOME}
    env:
      GREETING: grüß dich
      VERSION: 1.10
    dir: work
    background: wait
    enabled: false
    leader-only: true
    catch-up: all
    catch-up-window: 7d
    overlap: queue
    on-interrupt: rerun
    timeout: 10m
    retries: 3
    retry-backoff: 2s
    jitter: 30s
    stuck-after: 2h
  sync:
    fixed-rate: PT30S
    initial-delay: 5s
    leader-only: false
    http:
      url: https://app:s3cret@example.com/sync?key=s3cret
      method: put
      headers:
        authorization: Bearer s3cret
      body: |
        {"password": "s3cret"}
  sweep:
    fixed-delay: 5m
    command: [rm, -r, "old files"]
  report:
    timeout: 1h
