{{/*
Fails on a secret that is spelled out. It takes a dict with a part of a config as "value", its "path" for the message,
its "name", the name that its mapping stands "under", and whether it is "inJob".
A test holds these rules equal to those of `leadcron manifests`.
*/}}
{{- define "leadcron.refuseSecrets" -}}
{{- $name := regexReplaceAll `[-_]` (lower .name) "" }}
{{- if kindIs "map" .value }}
  {{- range $key, $value := .value }}
    {{- $isVariable := and (eq $name "env") (eq $key "value") }}
    {{- include "leadcron.refuseSecrets" (dict "value" $value "path" (print $.path "." $key) "name" (ternary (toString $.value.name) $key $isVariable)
        "under" $name "inJob" (or $.inJob (has $name (list "jobs" "tasks")))) }}
  {{- end }}
{{- else if kindIs "slice" .value }}
  {{- range $i, $item := .value }}
    {{- include "leadcron.refuseSecrets" (dict "value" $item "path" (print $.path "." $i) "name" $name "under" "" "inJob" true) }}
  {{- end }}
{{- else if and (not (kindIs "invalid" .value)) (trim (toString .value)) }}
  {{- $text := trim (toString .value) }}
  {{- $reference := `(\$\{file:[^}]+\}|(\$\{[-\w.]+(:-?)?)+\}+|\$\(\w+\))` }}
  {{- $form := "" }}
  {{- if or (eq $name "authorization") (and (has .under (list "env" "headers")) (regexMatch `(authorization|password|passwd|secret|token|(api|access|secret|private)key)$` $name)) }}
    {{- $form = print `^(\w+ +)?` $reference `$` }}
  {{- else if and (not .inJob) (has $name (list "token" "dsn")) }}
    {{- $form = print `^` $reference `$` }}
  {{- end }}
  {{- $advice := "is spelled out, and a ConfigMap is no place for a secret: write ${VARIABLE} or ${file:PATH} (or valueFrom, in a Job's spec), and see envSecret and mountedSecrets" }}
  {{- if and $form (not (regexMatch $form $text)) }}
    {{- fail (print .path " " $advice) }}
  {{- else if and (contains "://" $text) (regexMatch `://(\$\{[^}]*\}|[^\s/:@$])*:[^\s/?#@$"'{%][^\s/?#@]*@` (replace "@sha256:" " " $text)) }}
    {{- fail (print "the password of a URL in " .path " " $advice) }}
  {{- end }}
{{- end }}
{{- end }}
