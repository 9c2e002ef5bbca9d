# An image with leadcron on its PATH, such as `make image` builds. Required.
image: ""
imagePullPolicy: ""
imagePullSecrets: []
replicas: 2

# The content of leadcron.yaml. leader.role is the release's name unless you give it.
# The pods reload it when it changes.
config:
  http:
    token: ${LEADCRON_TOKEN:}
  jobs: {}

# Included files and calendars, by their path from the config's directory.
files: {}
# The same for scripts, which are made executable: `digest.sh` is run as ./digest.sh.
scripts: {}

# Each key of this Secret becomes a variable. By default it has the release's name, and may be absent.
envSecret: ""
# Secrets to mount. The key K of the Secret S is the file /run/secrets/S/K.
mountedSecrets: []
# Further variables, as in a container.
env: []

# Commands run in this container, so only their owner can set a limit.
resources:
  requests: {cpu: 10m, memory: 64Mi}
# No user is fixed here, so the image's holds, or the one that OpenShift assigns.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podAnnotations: {}
serviceAccountAnnotations: {}
nodeSelector: {}
tolerations: []

# These two need the Prometheus Operator. The labels are those that your Prometheus selects by.
serviceMonitor: {enabled: false, labels: {}}
# The rules cover every leadcron service, so enable them in one release only.
prometheusRule: {enabled: false, labels: {}}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
