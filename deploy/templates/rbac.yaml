apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
{{- range $namespace, $rules := include "leadcron.rules" . | fromYaml }}
{{- /* Releases in several namespaces may have one name. */}}
{{- $name := ternary $.Release.Name (print $.Release.Name "." $.Release.Namespace) (eq $namespace $.Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "leadcron.labels" $ | nindent 4 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "leadcron.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $.Release.Name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
