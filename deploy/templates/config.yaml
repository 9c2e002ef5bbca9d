{{- $data := dict "leadcron.yaml" (include "leadcron.config" . | printf "%s\n") }}
{{- range $texts := list .Values.files .Values.scripts }}
  {{- range $path, $text := $texts }}
    {{- $key := include "leadcron.keyOf" $path }}
    {{- if hasKey $data $key }}
      {{- fail (printf "%s and another file would both be %s in the ConfigMap: rename one" $path $key) }}
    {{- end }}
    {{- $_ := set $data $key (replace "\r\n" "\n" $text | trimPrefix "\ufeff") }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "leadcron.metadata" . | nindent 2 }}
data:
  {{- toYaml $data | nindent 2 }}
