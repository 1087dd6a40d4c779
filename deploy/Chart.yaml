apiVersion: v2
name: automat
description: A self-service portal for Kubernetes platforms
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations: {licenses: Apache-2.0}
