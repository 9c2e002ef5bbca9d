{{/* The rules that the pods need, as YAML, by namespace. A test holds them equal to those of `leadcron manifests`. */}}
{{- define "leadcron.rules" -}}
{{- $config := include "leadcron.config" . | fromYaml }}
{{- $own := .Release.Namespace }}
{{- $rules := dict }}

{{- $backend := include "leadcron.setting" (list $config.leader "backend" "auto") | lower }}
{{- if and (include "leadcron.isOn" (list $config.leader "enabled")) (ne $backend "postgres") }}
  {{- if has $backend (list "file" "memory") }}
    {{- fail (printf "config.leader.backend: pods do not share the %s backend, so each would run every job" $backend) }}
  {{- end }}
  {{- $namespace := include "leadcron.setting" (list $config.leader "namespace" "") | default $own }}
  {{- include "leadcron.addRules" (list $rules $namespace (include "leadcron.electionRules" (list $config.leader $backend $namespace .))) }}
  {{- include "leadcron.addRules" (list $rules $own (include "leadcron.podRules" .)) }}
{{- end }}

{{- /* Whoever may create Jobs can read the namespace's Secrets, so only a config with such an action gets that right. */}}
{{- $documents := prepend (include "leadcron.includedFiles" . | fromYaml | values) $config }}
{{- $keepsAny := include "leadcron.isOn" (list $config "keep-output") }}
{{- $cronJobs := dict }}
{{- $readsLogs := dict }}
{{- range $document := $documents }}
  {{- range $entry := concat (values (default dict $document.jobs)) (values (default dict $document.tasks)) }}
    {{- with (default dict $entry).kubernetes }}
      {{- $namespace := include "leadcron.setting" (list . "namespace" "") | default $own }}
      {{- $cronJob := include "leadcron.setting" (list . "from-cron-job" "") }}
      {{- $_ := set $cronJobs $namespace (append (default list (get $cronJobs $namespace)) $cronJob) }}
      {{- if and $keepsAny (include "leadcron.isOn" (list $entry "keep-output")) }}
        {{- $_ := set $readsLogs $namespace true }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $namespace, $names := $cronJobs }}
  {{- include "leadcron.addRules" (list $rules $namespace (include "leadcron.jobRules" (list $names (hasKey $readsLogs $namespace)))) }}
{{- end }}
{{- toYaml $rules }}
{{- end }}

{{/* Takes the rules by namespace, a namespace, and more rules as YAML. */}}
{{- define "leadcron.addRules" -}}
{{- $rules := index . 0 }}
{{- $namespace := index . 1 }}
{{- $_ := set $rules $namespace (concat (default list (get $rules $namespace)) (fromYamlArray (index . 2))) }}
{{- end }}

{{/* Takes the leader section, its backend and namespace, and the top-level context. */}}
{{- define "leadcron.electionRules" -}}
{{- $leader := index . 0 }}
{{- $top := index . 3 }}
{{- $name := include "leadcron.name" $top }}
{{- $shared := include "leadcron.setting" (list $leader "config-map-name" "leaders") }}
{{- $leaseName := include "leadcron.setting" (list $leader "lease-name" "") }}
{{- $role := include "leadcron.setting" (list $leader "role" "") }}
{{- $further := include "leadcron.setting" (list $leader "roles" "") | splitList " " | compact }}
{{- $leases := list (default (printf "%s-%s" $shared $role) $leaseName) }}
{{- range $further }}
  {{- $leases = append $leases (printf "%s-%s" (default $shared $leaseName) .) }}
{{- end }}
{{- $configMaps := ternary (list) (list $shared) (eq (index . 1) "lease") }}
{{- range $lease := $leases }}
  {{- $configMaps = concat $configMaps (list (print $lease "-ledger") (print $lease "-history") (print $lease "-mailbox")) }}
  {{- range until 16 }}
    {{- $configMaps = append $configMaps (printf "%s-base-%02d" $lease .) }}
  {{- end }}
{{- end }}
{{- if and (eq (index . 2) $top.Release.Namespace) (has $name $configMaps) }}
  {{- fail (printf "the election writes to the ConfigMap %s, so it cannot hold the config too: choose another name for the release" $name) }}
{{- end }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: {{ toJson $leases }}, verbs: [get, list, watch, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: {{ toJson $configMaps }}, verbs: [get, list, watch, update]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- if $further }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "leadcron.podRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{/* Takes the CronJobs that are templates, and whether pods' logs are read. */}}
{{- define "leadcron.jobRules" -}}
- {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
{{- if index . 1 }}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}
{{- with index . 0 | compact | uniq }}
- {apiGroups: [batch], resources: [cronjobs], resourceNames: {{ sortAlpha . | toJson }}, verbs: [get]}
{{- end }}
{{- end }}
