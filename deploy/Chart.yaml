apiVersion: v2
name: leadcron
description: Scheduled jobs that run on one replica at a time
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
