# yaml-language-server: $schema=../../docs/leadcron.schema.json
# leadcron run -c examples/kubernetes-job/leadcron.yaml --kubeconfig FILE
leader:
  role: exports
  backend: lease

jobs:
  export:
    fixed-rate: 1h
    timeout: 10m
    kubernetes:
      spec:
        backoffLimit: 0
        template:
          spec:
            containers:
              - name: export
                image: busybox
                command: [sh, -c, 'echo "exporting $LEADCRON_TICK"; sleep 60']
