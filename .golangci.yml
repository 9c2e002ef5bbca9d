version: "2"
run:
  build-tags: [interop, node]
formatters:
  enable: [gofmt]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, modernize, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
    # Imports point one way: cmd → app → scheduler → leader → bus, and
    # app → config → scheduler/schedule. scheduler/jobtype lies just above scheduler/schedule.
    depguard:
      rules:
        bus:
          files: ["**/bus/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/asaskevich/EventBus]
        schedule:
          files: ["**/scheduler/schedule/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/leadcron/leadcron/internal/textfile, github.com/leadcron/leadcron/internal/when]
          deny:
            - {pkg: github.com/leadcron/leadcron, desc: schedules are pure functions}
        jobtype:
          files: ["**/scheduler/jobtype/*.go", "**/scheduler/internal/remote/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/leadcron/leadcron/internal/names
            - github.com/leadcron/leadcron/internal/runoutput
            - github.com/leadcron/leadcron/scheduler/internal/remote
            - github.com/leadcron/leadcron/scheduler/schedule
        leader:
          files: ["**/leader/*.go", "**/leader/*/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/leadcron/leadcron/scheduler/jobtype] # for postgres.PutTx
          deny:
            - {pkg: github.com/leadcron/leadcron/scheduler, desc: the election knows nothing of jobs}
            - {pkg: github.com/leadcron/leadcron/config, desc: only app reads the config file}
            - {pkg: github.com/leadcron/leadcron/app, desc: app comes above}
            - {pkg: k8s.io/client-go/tools/leaderelection, desc: one Elector serves all backends}
        scheduler:
          files: ["**/scheduler/*.go", "!$test"]
          deny:
            - {pkg: github.com/leadcron/leadcron/leader/, desc: the scheduler imports no backend}
            - {pkg: github.com/leadcron/leadcron/config, desc: only app reads the config file}
            - {pkg: github.com/leadcron/leadcron/app, desc: app comes above}
        # The engine and jobstate are pure. tools/purity checks what an import does not show.
        engine:
          files: ["**/scheduler/internal/engine/*.go", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - container/heap
            - errors
            - fmt
            - log/slog
            - maps
            - math$
            - slices
            - time
            - github.com/leadcron/leadcron/internal/defaults
            - github.com/leadcron/leadcron/internal/names
            - github.com/leadcron/leadcron/internal/resting
            - github.com/leadcron/leadcron/scheduler/internal/jobstate
            - github.com/leadcron/leadcron/scheduler/internal/remote
            - github.com/leadcron/leadcron/scheduler/jobtype
            - github.com/leadcron/leadcron/scheduler/schedule
        jobstate:
          files: ["**/scheduler/internal/jobstate/*.go", "!$test"]
          list-mode: strict
          allow:
            - bytes
            - cmp
            - crypto/sha256
            - errors
            - encoding
            - fmt
            - hash/crc32
            - iter
            - maps
            - math$
            - slices
            - strconv
            - strings
            - time
            - github.com/leadcron/leadcron/internal/dropping
            - github.com/leadcron/leadcron/internal/jsonext
            - github.com/leadcron/leadcron/internal/names
            - github.com/leadcron/leadcron/internal/resting
            - github.com/leadcron/leadcron/scheduler/jobtype
            - github.com/leadcron/leadcron/scheduler/schedule
        store:
          files: ["**/scheduler/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/leadcron/leadcron/scheduler$, desc: the scheduler comes above}
            - {pkg: github.com/leadcron/leadcron/leader, desc: a Store knows only its backend}
            - {pkg: github.com/leadcron/leadcron/scheduler/internal/engine, desc: the engine comes above}
        app-internal:
          files: ["**/app/internal/**", "!$test"]
          deny:
            - {pkg: github.com/leadcron/leadcron/app$, desc: app comes above}
        config:
          files: ["**/config/*.go", "!$test"]
          deny:
            - {pkg: github.com/leadcron/leadcron/scheduler$, desc: config starts nothing}
            - {pkg: github.com/leadcron/leadcron/leader, desc: config starts nothing}
            - {pkg: github.com/leadcron/leadcron/bus, desc: config starts nothing}
            - {pkg: github.com/leadcron/leadcron/app, desc: app comes above}
        internal:
          files: ["**/internal/**", "!$test", "!**/internal/testkit/**", "!**/app/**", "!**/cmd/**", "!**/scheduler/**", "!**/e2e/**"]
          list-mode: lax
          allow: [github.com/leadcron/leadcron/internal/]
          deny:
            - {pkg: github.com/leadcron/leadcron, desc: the root's internal packages lie below all others}
        testkit:
          files: [$all, "!$test", "!**/internal/testkit/**", "!**/app/apptest/**", "!**/e2e/**"]
          deny:
            - {pkg: github.com/leadcron/leadcron/internal/testkit, desc: the product links no test tool}
        fx:
          files: [$all, "!$test", "!**/app/**", "!**/cmd/**", "!**/examples/**", "!**/e2e/**"]
          deny:
            - {pkg: go.uber.org/fx, desc: every constructor works without fx}
        opentelemetry:
          files: [$all, "!$test", "!**/cmd/**", "!**/e2e/**"]
          deny:
            - {pkg: go.opentelemetry.io/otel/sdk, desc: the library links only the API}
            - {pkg: go.opentelemetry.io/otel/exporters, desc: the library links only the API}
        pgx:
          files: [$all, "!$test", "!**/leader/postgres/**", "!**/cmd/**", "!**/e2e/**"]
          deny:
            - {pkg: github.com/jackc/pgx, desc: a program links pgx only if it opts in}
            - {pkg: github.com/leadcron/leadcron/leader/postgres, desc: a program links pgx only if it opts in}
