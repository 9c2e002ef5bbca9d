{{- $config := include "leadcron.config" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new pod is ready before an old one goes, so that the role moves once.
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}
  selector:
    matchLabels:
      {{- include "leadcron.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{ include "leadcron.labels" (list . .Values.podLabels) }}
      annotations:
        # The pods reload their jobs, but read these keys only when they start.
        leadcron/settings: {{ pick $config "leader" "http" "log" "keep-output" "shutdown-grace" | toJson | sha256sum | trunc 16 | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "leadcron.accountName" . | quote }}
      terminationGracePeriodSeconds: {{ include "leadcron.terminationSeconds" . }}
      {{- include "leadcron.podSettings" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints }}
        - {{ toJson . }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "leadcron.selectorLabels" . | nindent 14 }}
        {{- end }}
      {{- with .Values.initContainers }}
      initContainers: {{ toJson . }}
      {{- end }}
      containers:
        - name: {{ include "leadcron.setting" (list $config.leader "container" "leadcron") | quote }}
          {{- include "leadcron.containerSettings" . | nindent 10 }}
          args: [run, -c, /etc/leadcron/leadcron.yaml, --listen, ":8080"]
          env:
            {{- include "leadcron.env" . | nindent 12 }}
          envFrom:
            {{- include "leadcron.envFrom" . | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 2, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, timeoutSeconds: 2, failureThreshold: 3}
        {{- range .Values.extraContainers }}
        - {{ toJson . }}
        {{- end }}
      volumes:
        {{- include "leadcron.volumes" (list . (include "leadcron.name" .)) | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "leadcron.selectorLabels" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "leadcron.selectorLabels" . | nindent 6 }}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
