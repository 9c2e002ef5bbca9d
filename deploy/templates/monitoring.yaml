{{- $name := include "leadcron.name" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "leadcron.labels" (list . .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "leadcron.selectorLabels" . | nindent 6 }}
  endpoints:
    - {port: http, interval: 30s}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "leadcron.labels" (list . .Values.prometheusRule.labels) }}
spec:
  {{- $rules := .Files.Get "alerts.yaml" }}
  {{- if not .Values.prometheusRule.allNamespaces }}
    {{- /* Each selector gets the namespace as its first matcher. The file has each in plain or block style, where quotes are text. */}}
    {{- $matcher := printf "namespace=%q" .Release.Namespace }}
    {{- $rules = regexReplaceAll `(leadcron_\w+)\{` $rules (print "${1}{" $matcher ",") }}
    {{- $rules = regexReplaceAll `(leadcron_\w+)([^\w{])` $rules (print "${1}{" $matcher "}${2}") }}
  {{- end }}
  {{- $rules | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ print $name "-dashboard" | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "leadcron.labels" (list . .Values.dashboard.labels) }}
data:
  leadcron.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
