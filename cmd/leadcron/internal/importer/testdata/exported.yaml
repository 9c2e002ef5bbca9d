# As kubectl get cronjobs -o yaml prints it, with the server's defaults.
apiVersion: v1
kind: List
items:
- apiVersion: batch/v1
  kind: CronJob
  metadata:
    creationTimestamp: "2026-01-05T10:00:00Z"
    generation: 1
    name: sweep
    namespace: shop
    resourceVersion: "412"
  spec:
    concurrencyPolicy: Allow
    failedJobsHistoryLimit: 1
    jobTemplate:
      metadata:
        creationTimestamp: null
      spec:
        template:
          metadata:
            creationTimestamp: null
          spec:
            containers:
            - command:
              - sweep
              image: example.com/sweep:2
              imagePullPolicy: IfNotPresent
              name: sweep
              resources: {}
              terminationMessagePath: /dev/termination-log
              terminationMessagePolicy: File
            dnsPolicy: ClusterFirst
            restartPolicy: OnFailure
            schedulerName: default-scheduler
            securityContext: {}
            serviceAccount: sweeper
            serviceAccountName: sweeper
            terminationGracePeriodSeconds: 30
    schedule: '*/10 * * * *'
    successfulJobsHistoryLimit: 3
    suspend: false
  status: {}
metadata:
  resourceVersion: ""
