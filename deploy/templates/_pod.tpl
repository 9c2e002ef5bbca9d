{{/* What the replicas and the Job that validates their config have in common. */}}

{{/* The config's ConfigMap, as the fields after its metadata. */}}
{{- define "leadcron.configData" -}}
{{- $data := dict "leadcron.yaml" (include "leadcron.config" . | printf "%s\n") }}
{{- range $texts := list .Values.files .Values.scripts }}
  {{- range $path, $text := $texts }}
    {{- $key := include "leadcron.keyOf" $path }}
    {{- if hasKey $data $key }}
      {{- fail (printf "%s and another file would both be %s in the ConfigMap: rename one" $path $key) }}
    {{- end }}
    {{- $_ := set $data $key (include "leadcron.unixText" $text) }}
  {{- end }}
{{- end -}}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}

{{- define "leadcron.podSettings" -}}
automountServiceAccountToken: {{ include "leadcron.rules" . | fromYaml | empty | not }}
# A Service called leadcron would add LEADCRON_* variables.
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "leadcron.containerSettings" -}}
image: {{ required "image is required: build one with make image" .Values.image | quote }}
{{- with .Values.imagePullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
command: [leadcron]
# So that kubectl exec needs no -c to run leadcron status.
workingDir: /etc/leadcron
resources: {{ toJson .Values.resources }}
securityContext: {{ toJson .Values.securityContext }}
volumeMounts:
  - {name: config, mountPath: /etc/leadcron, readOnly: true}
  - {name: tmp, mountPath: /tmp}
  {{- range $i, $name := .Values.mountedSecrets }}
  - {name: secret-{{ $i }}, mountPath: {{ print "/run/secrets/" $name | quote }}, readOnly: true}
  {{- end }}
  {{- range .Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "leadcron.env" -}}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
{{- range .Values.env }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "leadcron.envFrom" -}}
- secretRef: {name: {{ include "leadcron.secretName" . | quote }}, optional: {{ empty .Values.envSecret }}}
{{- range .Values.envFrom }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Takes the top-level context, and the name of the config's ConfigMap. */}}
{{- define "leadcron.volumes" -}}
{{- $values := (index . 0).Values -}}
- name: config
  configMap:
    name: {{ index . 1 | quote }}
    items:
      - {key: leadcron.yaml, path: leadcron.yaml}
      {{- range $path, $_ := $values.files }}
      - {key: {{ include "leadcron.keyOf" $path | quote }}, path: {{ quote $path }}}
      {{- end }}
      {{- range $path, $_ := $values.scripts }}
      - {key: {{ include "leadcron.keyOf" $path | quote }}, path: {{ quote $path }}, mode: 0755}
      {{- end }}
- {name: tmp, emptyDir: {}}
{{- range $i, $name := $values.mountedSecrets }}
- {name: secret-{{ $i }}, secret: {secretName: {{ quote $name }}}}
{{- end }}
{{- range $values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Takes a list of variables, of their sources or of volumes, and marks each Secret and ConfigMap in it as optional. */}}
{{- define "leadcron.makeOptional" -}}
{{- range $item := . }}
  {{- range $source := pick (default $item $item.valueFrom) "secretKeyRef" "configMapKeyRef" "secretRef" "configMapRef" "secret" "configMap" }}
    {{- $_ := set $source "optional" true }}
  {{- end }}
  {{- include "leadcron.makeOptional" (dig "projected" "sources" list $item) }}
{{- end }}
{{- end }}
