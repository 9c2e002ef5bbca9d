{{- $labels := include "leadcron.labels" . | fromYaml }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict) $labels .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  endpoints:
    - {port: http, interval: 30s}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict) $labels .Values.prometheusRule.labels | toJson }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ print .Release.Name "-dashboard" | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict) $labels .Values.dashboard.labels | toJson }}
data:
  leadcron.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
