{{- if include "leadcron.isEnabled" (list .Values.serviceAccount "create") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "leadcron.accountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "leadcron.labels" (list . dict) }}
  annotations: {{ merge dict (default dict (.Values.serviceAccount).annotations) (default dict .Values.serviceAccountAnnotations) | toJson }}
{{- end }}
{{- if include "leadcron.isEnabled" (list .Values.rbac "create") }}
{{- $own := include "leadcron.name" . }}
{{- range $namespace, $rules := include "leadcron.rules" . | fromYaml }}
{{- /* Releases in several namespaces may have one name. */}}
{{- $name := ternary $own (print $own "." $.Release.Namespace) (eq $namespace $.Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels: {{ include "leadcron.labels" (list $ dict) }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels: {{ include "leadcron.labels" (list $ dict) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "leadcron.accountName" $ | quote }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
