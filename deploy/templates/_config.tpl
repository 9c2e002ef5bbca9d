{{- define "leadcron.labels" -}}
app.kubernetes.io/name: leadcron
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "leadcron.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "leadcron.labels" . | nindent 2 }}
{{- end }}

{{/* The config that the pods get, as YAML. */}}
{{- define "leadcron.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $leader := merge (default dict $config.leader) (dict "role" .Release.Name "container" "leadcron") }}
{{- include "leadcron.refuseSecret" (list "config.leader.dsn" $leader.dsn) }}
{{- include "leadcron.refuseSecret" (list "config.http.token" (default dict $config.http).token) }}
{{- toYaml (set $config "leader" $leader) }}
{{- end }}

{{/* Takes a key's name and its value. */}}
{{- define "leadcron.refuseSecret" -}}
{{- $value := default "" (index . 1) | toString }}
{{- if and $value (not (regexMatch `^(\$\{file:[^}]+\}|(\$\{[-\w.]+(:-?)?)+\}+)$` $value)) }}
  {{- fail (printf "%s is spelled out, and a ConfigMap is no place for a secret: write ${VARIABLE} or ${file:PATH}, and see envSecret and mountedSecrets" (index . 0)) }}
{{- end }}
{{- end }}

{{/*
Takes a section, a key and a default, and gives a value that the objects are built from.
The chart must see what the pods will, so it refuses a variable and the key's other spellings.
*/}}
{{- define "leadcron.setting" -}}
{{- $section := default dict (index . 0) }}
{{- $key := index . 1 }}
{{- range $given, $_ := $section }}
  {{- if and (ne $given $key) (eq (lower $given | replace "-" "" | replace "_" "") (replace "-" "" $key)) }}
    {{- fail (printf "write %s for %s in the config, since the chart reads that key" $key $given) }}
  {{- end }}
{{- end }}
{{- $value := index . 2 }}
{{- if not (kindIs "invalid" (index $section $key)) }}
  {{- $value = index $section $key }}
{{- end }}
{{- if kindIs "slice" $value }}
  {{- $value = join " " $value }}
{{- end }}
{{- if contains "${" (toString $value) }}
  {{- fail (printf "%s in the config holds a variable, and the chart needs its value" $key) }}
{{- end }}
{{- toString $value }}
{{- end }}

{{/* Takes a section and a key that is true by default. It gives nothing if the key is false. */}}
{{- define "leadcron.isOn" -}}
{{- if not (has (include "leadcron.setting" (append . true) | lower) (list "false" "no" "off" "0")) }}true{{ end }}
{{- end }}

{{/* The seconds of shutdown-grace, and 20 more to end the runs that are left, settle the ledger and release the lock. */}}
{{- define "leadcron.terminationSeconds" -}}
{{- $grace := include "leadcron.setting" (list .Values.config "shutdown-grace" "10s") }}
{{- if not (regexMatch `^(\d+[hms])+$` $grace) }}
  {{- fail (printf "config.shutdown-grace: write %s in whole hours, minutes and seconds, such as 1m30s" $grace) }}
{{- end }}
{{- $seconds := 20 }}
{{- range regexFindAll `\d+[hms]` $grace -1 }}
  {{- $unit := get (dict "h" 3600 "m" 60 "s" 1) (trunc -1 .) }}
  {{- $seconds = add $seconds (mul (atoi (regexFind `\d+` .)) $unit) }}
{{- end }}
{{- $seconds }}
{{- end }}

{{/* A ConfigMap's key for a path, which cannot have a slash. */}}
{{- define "leadcron.keyOf" -}}
{{ regexReplaceAll `[^-.\w]|^\.` . "_" }}
{{- end }}
