{{/* Takes a text, and gives a name that suits a Service, whose rule is the strictest. */}}
{{- define "leadcron.asName" -}}
{{- $name := regexReplaceAll `[^-a-z0-9]` (lower .) "-" }}
{{- regexReplaceAll `^[^a-z]` $name "leadcron-${0}" | trunc 63 | trimAll "-" }}
{{- end }}

{{/* The objects' name. A subchart leaves the release's name to its parent. */}}
{{- define "leadcron.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-" (default .Chart.Name .Values.nameOverride)) .Chart.IsRoot }}
{{- include "leadcron.asName" (default $name .Values.fullnameOverride) }}
{{- end }}

{{/* The role, unless the config gives one. No value changes it, since another role has another ledger. */}}
{{- define "leadcron.defaultRole" -}}
{{- ternary .Release.Name (include "leadcron.asName" (print .Release.Name "-" .Chart.Name)) .Chart.IsRoot }}
{{- end }}

{{/*
Takes a section of the values and a key that is true by default. It gives nothing if the key is false.
With --reuse-values, the section may be absent.
*/}}
{{- define "leadcron.isEnabled" -}}
{{- if dig (index . 1) true (default dict (index . 0)) }}true{{ end }}
{{- end }}

{{- define "leadcron.accountName" -}}
{{- $creates := include "leadcron.isEnabled" (list .Values.serviceAccount "create") }}
{{- (.Values.serviceAccount).name | default (ternary "default" (include "leadcron.name" .) (empty $creates)) }}
{{- end }}

{{- define "leadcron.secretName" -}}
{{- default (include "leadcron.name" .) .Values.envSecret }}
{{- end }}

{{- define "leadcron.selectorLabels" -}}
app.kubernetes.io/name: {{ default .Chart.Name .Values.nameOverride | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the top-level context and further labels, and gives all labels as JSON. The selector's cannot be replaced. */}}
{{- define "leadcron.labels" -}}
{{- $top := index . 0 }}
{{- merge (include "leadcron.selectorLabels" $top | fromYaml) (default dict (index . 1)) (default dict $top.Values.commonLabels) | toJson }}
{{- end }}

{{- define "leadcron.metadata" -}}
name: {{ include "leadcron.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{ include "leadcron.labels" (list . dict) }}
{{- end }}
