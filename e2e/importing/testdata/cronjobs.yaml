apiVersion: batch/v1
kind: CronJob
metadata: {name: plain}
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - {name: main, image: example.com/sweep:2, args: [--older-than, 7d]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: with-secret}
spec:
  schedule: "* * * * *"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 600
      template:
        metadata:
          labels: {app: report, version: "1.10"}
          annotations: {example.com/cost: "$$5 for ${TEAM}"}
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: example.com/report:1.4
              command: [sh, -c]
              args:
                - |
                  echo "$(REGION) ${DB_URL} $$ $(date)"
                  ./report
              env:
                - {name: REGION, value: north}
                - {name: TARGET, value: "/data/$(REGION)/${kept}"}
                - {name: DB_URL, valueFrom: {secretKeyRef: {name: db, key: url}}}
              envFrom: [{secretRef: {name: db}, prefix: DB_}]
              volumeMounts:
                - {name: credentials, mountPath: /run/db, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - {name: credentials, secret: {secretName: db, defaultMode: 0440}}
            - {name: scratch, emptyDir: {}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: several-containers}
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      parallelism: 2
      completions: 4
      template:
        spec:
          restartPolicy: Never
          nodeSelector: {pool: batch}
          tolerations: [{key: batch, operator: Exists, effect: NoSchedule}]
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
          initContainers:
            - {name: prepare, image: example.com/prepare}
          containers:
            - name: work
              image: example.com/work:3
              resources: {requests: {cpu: 0.5, memory: 64Mi}}
              env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
            - name: proxy
              image: example.com/proxy:1
              ports: [{containerPort: 8080}]
              readinessProbe: {httpGet: {port: 8080, path: /ready}}
