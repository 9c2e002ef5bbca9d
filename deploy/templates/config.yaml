{{- include "leadcron.refuseSecrets" (dict "value" (include "leadcron.config" . | fromYaml) "path" "config" "name" "" "under" "" "inJob" false) }}
{{- range $path, $document := include "leadcron.includedFiles" . | fromYaml }}
  {{- include "leadcron.refuseSecrets" (dict "value" $document "path" (print "files: " $path ": ") "name" "" "under" "" "inJob" false) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
{{ include "leadcron.configData" . }}
