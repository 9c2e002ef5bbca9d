{{- $leader := (include "leadcron.config" . | fromYaml).leader }}
{{- $secret := default .Release.Name .Values.envSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "leadcron.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "leadcron.labels" . | nindent 8 }}
      annotations:
        # The pods reload their jobs, but read these keys only when they start.
        leadcron/settings: {{ pick .Values.config "leader" "http" "log" "keep-output" "shutdown-grace" | toJson | sha256sum | trunc 16 | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: {{ include "leadcron.rules" . | fromYaml | empty | not }}
      # A Service called leadcron would add LEADCRON_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "leadcron.terminationSeconds" . }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "leadcron.labels" . | nindent 14 }}
      containers:
        - name: {{ include "leadcron.setting" (list $leader "container" "") | quote }}
          image: {{ required "image is required: build one with make image" .Values.image | quote }}
          {{- with .Values.imagePullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [leadcron]
          args: [run, -c, /etc/leadcron/leadcron.yaml, --listen, ":8080"]
          # So that kubectl exec needs no -c to run leadcron status.
          workingDir: /etc/leadcron
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom:
            - secretRef: {name: {{ quote $secret }}, optional: {{ empty .Values.envSecret }}}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 2, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, timeoutSeconds: 2, failureThreshold: 3}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          volumeMounts:
            - {name: config, mountPath: /etc/leadcron, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range $i, $name := .Values.mountedSecrets }}
            - {name: secret-{{ $i }}, mountPath: {{ print "/run/secrets/" $name | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ .Release.Name | quote }}
            items:
              - {key: leadcron.yaml, path: leadcron.yaml}
              {{- range $path, $_ := .Values.files }}
              - {key: {{ include "leadcron.keyOf" $path | quote }}, path: {{ quote $path }}}
              {{- end }}
              {{- range $path, $_ := .Values.scripts }}
              - {key: {{ include "leadcron.keyOf" $path | quote }}, path: {{ quote $path }}, mode: 0755}
              {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- range $i, $name := .Values.mountedSecrets }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $name }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "leadcron.labels" . | nindent 4 }}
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
      {{- include "leadcron.labels" . | nindent 6 }}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
