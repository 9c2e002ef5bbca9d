# An image with leadcron on its PATH, such as `make image` builds. Required.
image: ""
imagePullPolicy: ""
imagePullSecrets: []
replicas: 2

# The content of leadcron.yaml. The pods reload it when it changes. Unless you give them,
# leader.role is the release's name, and http.token is ${LEADCRON_TOKEN:}.
# Quote each text that YAML could take for a number or a boolean, such as "1.10" or "NO".
config: {}
# Or the text of such a file, which arrives as it is written: --set-file configFile=leadcron.yaml
# `config` may then add the sections that the file lacks.
configFile: ""

# Included files and calendars, by their path from the config's directory.
files: {}
# The same for scripts, which are made executable: `digest.sh` is run as ./digest.sh.
scripts: {}

# A Job runs `leadcron validate` on the new config, with the new image, before Helm changes anything.
validation:
  enabled: true
  # An upgrade also fails if a secret's variable or file is absent. Turn this off if the secret
  # comes with the same upgrade, or from an init container or an injected agent.
  requireSecrets: true
  # An injected sidecar would keep the Job from ending.
  podAnnotations:
    linkerd.io/inject: disabled

# Each key of this Secret becomes a variable. By default it has the Deployment's name, and may be absent.
# Its key LEADCRON_TOKEN opens the status page and the API.
envSecret: ""
# Secrets to mount. The key K of the Secret S is the file /run/secrets/S/K.
mountedSecrets: []
# Further variables, as in a container.
env: []
envFrom: []

# The objects have the release's name, and in a subchart RELEASE-leadcron. Neither of these changes the role.
nameOverride: ""
fullnameOverride: ""
commonLabels: {}

serviceAccount:
  # With false, the pods use an existing account, and the chart grants its rights to that.
  create: true
  name: ""
  annotations: {}
# The same as serviceAccount.annotations.
serviceAccountAnnotations: {}
rbac: {create: true}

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
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# By default the replicas are spread over nodes where possible.
topologySpreadConstraints: []
priorityClassName: ""
extraVolumes: []
extraVolumeMounts: []
initContainers: []
extraContainers: []

networkPolicy:
  enabled: false
  # By default the pods of this namespace may connect. Add your Prometheus if it runs elsewhere.
  ingress:
    - from: [{podSelector: {}}]
  # With no rule, the pods may connect to anything. Rules must allow the backend, DNS and what the jobs call.
  egress: []

# These two need the Prometheus Operator. The labels are those that your Prometheus selects by.
serviceMonitor: {enabled: false, labels: {}}
# The rules cover every leadcron service in this namespace, so enable them in one release of each.
# With allNamespaces they cover all that the Prometheus scrapes.
prometheusRule: {enabled: false, allNamespaces: false, labels: {}}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
