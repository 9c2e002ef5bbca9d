{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "leadcron.selectorLabels" . | nindent 6 }}
  ingress: {{ .Values.networkPolicy.ingress | default list | toJson }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  policyTypes: [Ingress, Egress]
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
{{- end }}
