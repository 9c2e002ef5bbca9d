{{- /*
Running pods refuse a bad config and keep the last good one, but none could start with it. So Helm runs
leadcron validate first, on a copy of the ConfigMap, and changes nothing if that fails.
*/}}
{{- if include "leadcron.isEnabled" (list .Values.validation "enabled") }}
{{- $name := print (include "leadcron.name" . | trunc 54 | trimSuffix "-") "-validate" }}
{{- /* A subchart may need its parent's objects, such as a pull secret. A rollback may lead to a revision that failed. */}}
{{- $events := print (ternary "pre-install" "post-install" .Chart.IsRoot) ",pre-upgrade,pre-rollback" }}
{{- /* With the replicas' labels, the Service and the disruption budget would count this pod. */}}
{{- $ownLabel := dict "app.kubernetes.io/name" "leadcron-validate" }}

{{- /* The pod must not wait for what only the upgrade brings, or for a claim that a replica holds. */}}
{{- $env := include "leadcron.env" . | fromYamlArray }}
{{- $envFrom := include "leadcron.envFrom" . | fromYamlArray }}
{{- $volumes := list }}
{{- range include "leadcron.volumes" (list . $name) | fromYamlArray }}
  {{- $isClaim := or (hasKey . "persistentVolumeClaim") (hasKey . "ephemeral") }}
  {{- $volumes = append $volumes (ternary (dict "name" .name "emptyDir" dict) . $isClaim) }}
{{- end }}
{{- include "leadcron.makeOptional" (concat $env $envFrom (rest $volumes)) }}
{{- $account := include "leadcron.accountName" . }}
{{- if and (include "leadcron.isEnabled" (list .Values.serviceAccount "create")) (not (lookup "v1" "ServiceAccount" .Release.Namespace $account)) }}
  {{- $account = "default" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "leadcron.labels" (list . dict) }}
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{ include "leadcron.configData" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "leadcron.labels" (list . dict) }}
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 900
  # A Job that failed stays this long, for its log.
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {{ merge $ownLabel (dict "sidecar.istio.io/inject" "false") (include "leadcron.labels" (list . .Values.podLabels) | fromJson) | toJson }}
      annotations: {{ (.Values.validation).podAnnotations | default dict | toJson }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ quote $account }}
      {{- include "leadcron.podSettings" . | nindent 6 }}
      affinity: {{ pick (default dict .Values.affinity) "nodeAffinity" | toJson }}
      containers:
        - name: validate
          {{- include "leadcron.containerSettings" . | nindent 10 }}
          args:
            - validate
            - --for-daemon
            {{- /* After an install, the Secret may still be to come, and no job is running that could stop. */}}
            - --require-secrets={{ and .Release.IsUpgrade (include "leadcron.isEnabled" (list .Values.validation "requireSecrets") | empty | not) }}
          terminationMessagePolicy: FallbackToLogsOnError
          env: {{ toJson $env }}
          envFrom: {{ toJson $envFrom }}
      volumes: {{ toJson $volumes }}
{{- end }}
