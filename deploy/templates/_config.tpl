{{/* The text of the config that the pods get. */}}
{{- define "leadcron.config" -}}
{{- $given := default dict .Values.config }}
{{- $defaults := dict "leader" (dict "role" (include "leadcron.defaultRole" .) "container" "leadcron") "http" (dict "token" "${LEADCRON_TOKEN:}") }}
{{- /* Without this, a reload would take a config whose last job is gone for a half-written file. */}}
{{- $_ := set $defaults "jobs" dict }}
{{- $config := deepCopy $given }}
{{- range $name, $section := $defaults }}
  {{- $_ := set $config $name (merge (default dict (get $config $name)) $section) }}
{{- end }}
{{- if .Values.configFile }}
  {{- include "leadcron.completedFile" (list (include "leadcron.unixText" .Values.configFile) $given $config) }}
{{- else }}
  {{- toYaml $config }}
{{- end }}
{{- end }}

{{/*
Takes the text of configFile, the value `config`, and that value with the chart's defaults. It adds the sections that
the file lacks to its end, so that its text and its line numbers stay as they are.
*/}}
{{- define "leadcron.completedFile" -}}
{{- $text := index . 0 }}
{{- $file := fromYaml $text }}
{{- with $file.Error }}
  {{- fail (printf "configFile: want the text of a config, as from --set-file configFile=leadcron.yaml: %s" .) }}
{{- end }}
{{- $added := dict }}
{{- range $name, $section := index . 2 }}
  {{- if not (hasKey $file $name) }}
    {{- $_ := set $added $name $section }}
  {{- else if get (index $ 1) $name }}
    {{- fail (printf "%s is in both config and configFile: keep it in one" $name) }}
  {{- end }}
{{- end }}
{{- if $added }}
  {{- $text = print (trimSuffix "\n" $text) "\n" (toYaml $added) }}
{{- end }}
{{- $completed := fromYaml $text }}
{{- range $name, $_ := $added }}
  {{- if not (hasKey $completed $name) }}
    {{- fail (printf "the chart cannot add %s to configFile, which is not one YAML document in block style: write that section in the file" $name) }}
  {{- end }}
{{- end }}
{{- if not ($completed.leader).role }}
  {{- fail "configFile has a leader section, so give it a role: two services on a default role would starve each other" }}
{{- end }}
{{- trimSuffix "\n" $text }}
{{- end }}

{{/* Takes a file's text, and gives it with the line ends of Linux and no byte order mark. */}}
{{- define "leadcron.unixText" -}}
{{ replace "\r\n" "\n" . | trimPrefix "\ufeff" }}
{{- end }}

{{/* The content of those files that a config can include, as YAML, by path. */}}
{{- define "leadcron.includedFiles" -}}
{{- $documents := dict }}
{{- range $path, $text := .Values.files }}
  {{- if regexMatch `(?i)\.(ya?ml|json)$` $path }}
    {{- $document := fromYaml $text }}
    {{- with $document.Error }}{{ fail (printf "files: %s: %s" $path .) }}{{ end }}
    {{- $_ := set $documents $path $document }}
  {{- end }}
{{- end }}
{{- toYaml $documents }}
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
{{- $grace := include "leadcron.setting" (list (include "leadcron.config" . | fromYaml) "shutdown-grace" "10s") }}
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
