# For each shipped offering, in order: the inputs that its presets lack, the health that each state of the engine must give,
# and each action with the state that it needs. A condition is written TYPE=STATUS/REASON.
- offering: postgres-cluster
  health:
    ready: [&healthy {phase: Cluster in healthy state, conditions: [Ready=True/ClusterIsReady], currentPrimary: p-1, instanceNames: [p-1, p-2]}]
    progressing:
      - {phase: Setting up primary, conditions: [Ready=False/ClusterIsNotReady]}
      - {phase: Creating a new replica}
      - {phase: Waiting for the instances to become active}
      - {phase: Applying configuration}
      - {phase: Upgrading cluster}
      - {phase: Upgrading Postgres major version}
      - {phase: Online upgrade in progress}
      - {phase: Switchover in progress}
      - {phase: Promoting to primary cluster}
      - {phase: Primary instance is being restarted in-place}
      - {phase: Primary instance is being restarted without a switchover}
      - {phase: Cluster in healthy state, conditions: [cnpg.io/hibernation=False/DeletingPods], object: {metadata: {annotations: {cnpg.io/hibernation: "on"}}}}
    degraded:
      - {phase: Failing over}
      - {phase: Waiting for user action}
      - {phase: Cluster upgrade delayed}
      - {phase: Cluster in healthy state, conditions: [Ready=True/ClusterIsReady, ContinuousArchiving=False/ContinuousArchivingFailing]}
      - {phase: Cluster in healthy state, conditions: [Ready=True/ClusterIsReady, LastBackupSucceeded=False/LastBackupFailed]}
    failed:
      - {phase: Invalid cluster definition}
      - {phase: Unable to create required cluster objects}
      - {phase: Cluster is unrecoverable and needs manual intervention}
      - {phase: Cluster has incomplete or invalid image catalog}
      - {phase: Cluster cannot execute instance online upgrade due to missing architecture binary}
      - {phase: Cluster cannot proceed to reconciliation due to an unknown plugin being required}
      - {phase: Cluster cannot proceed to reconciliation due to an error while interacting with plugins}
    suspended:
      - {phase: Cluster in healthy state, conditions: [Ready=True/ClusterIsReady, cnpg.io/hibernation=True/Hibernated]}
      - {phase: Cluster in healthy state, conditions: [Ready=True/ClusterIsReady], object: {metadata: {annotations: {cnpg.io/reconciliationLoop: disabled}}}}
  actions:
    back-up: {status: *healthy}
    restore: {inputs: {new_name: restored, backup: nightly, time: "2030-01-31T14:00:00Z"}}
    restart: {}
    hibernate: {}
    wake: {}
    switch-over: {inputs: {to: p-2}}
    upgrade: {inputs: {to: "18"}}
- offering: cloud-database
  health: &database
    ready: [&available {conditions: [Synced=True/ReconcileSuccess, Ready=True/Available]}]
    progressing:
      - {conditions: [Synced=True/ReconcileSuccess, Ready=False/Creating]}
      - {conditions: [Synced=True/ReconcileSuccess, Ready=False/Deleting]}
      - {conditions: [Synced=True/ReconcileSuccess, Ready=False/Waiting]}
    degraded:
      - &unavailable {conditions: [Synced=True/ReconcileSuccess, Ready=False/Unavailable]}
      - {conditions: &creating [Synced=True/ReconcileSuccess, Ready=False/Creating], host: db.example.com}
      - {conditions: [Synced=True/ReconcileSuccess, Ready=False/Waiting], host: db.example.com}
    failed: [&erring {conditions: [Synced=False/ReconcileError, Ready=True/Available]}]
    suspended: [&paused {conditions: [Synced=False/ReconcilePaused, Ready=True/Available]}]
  actions: &pausing {pause: {}, resume: {}}
- {offering: cloud-database-claim, health: *database, actions: *pausing}
- offering: storage-bucket
  health:
    ready: [*available]
    progressing: [{conditions: *creating, bucket: b}]
    degraded: [*unavailable, {conditions: *creating, bucket: b, versioningId: b}]
    failed: [*erring]
    suspended: [*paused]
  actions: *pausing
- offering: cloud-network
  health:
    ready: [*available]
    progressing: [{conditions: *creating, vpcId: v, subnetA: a}]
    degraded: [*unavailable, {conditions: *creating, vpcId: v, subnetA: a, subnetB: b}]
    failed: [*erring]
    suspended: [*paused]
  actions: *pausing
- offering: iam-role
  health:
    ready: [*available]
    progressing: [{conditions: *creating, roleArn: r, policyId: p}]
    degraded: [*unavailable, {conditions: *creating, roleArn: r, policyId: p, associationId: a}]
    failed: [*erring]
    suspended: [*paused]
  actions: *pausing
- offering: gpu-node-pool
  health:
    ready: [*available]
    progressing: [{conditions: *creating}]
    degraded: [*unavailable, {conditions: *creating, nodeGroup: g}]
    failed: [*erring]
    suspended: [*paused]
  actions: *pausing
- offering: workflow-run
  inputs: &training {template: train, parameters: {dataset: shoes}}
  health:
    pending: [{phase: ""}, {phase: Pending}]
    progressing: [{phase: Running}]
    suspended: [{phase: Running, nodes: {a: {type: Suspend, phase: Running, displayName: wait}}}, {phase: Running, object: {spec: {suspend: true}}}]
    succeeded: [{phase: Succeeded, conditions: [Completed=True/Done]}]
    failed: [{phase: Failed, message: child failed}, {phase: Error, conditions: [SpecError=True/Invalid]}]
  actions: {suspend: {status: {phase: Running}}, resume: {}, stop: {}, run-again: {status: {phase: Failed}}}
- offering: workflow-schedule
  inputs: *training
  health:
    ready: [{phase: Active}]
    degraded: [{phase: Active, conditions: [SubmissionError=True/Refused]}, {conditions: [SpecError=True/Invalid]}]
    suspended: [{phase: Stopped}]
  actions: {suspend: {status: {phase: Active}}, resume: {}, run-now: {}}
- offering: pipeline-run
  inputs: {pipeline: build, parameters: {flags: [a, b], repo: {url: "https://example.com"}}}
  health:
    progressing:
      - {conditions: [Succeeded=Unknown/Started]}
      - {conditions: [Succeeded=Unknown/Running]}
      - {conditions: [Succeeded=Unknown/ResolvingPipelineRef]}
      - {conditions: [Succeeded=Unknown/PipelineRunStopping]}
    suspended: [{conditions: [Succeeded=Unknown/PipelineRunPending]}]
    succeeded: [{conditions: [Succeeded=True/Succeeded]}, {conditions: [Succeeded=True/Completed]}]
    failed:
      - {conditions: [Succeeded=False/Failed]}
      - {conditions: [Succeeded=False/Cancelled]}
      - {conditions: [Succeeded=False/PipelineRunTimeout]}
      - {conditions: [Succeeded=False/CouldntGetPipeline]}
      - {conditions: [Succeeded=False/PipelineValidationFailed]}
  actions: {cancel: {status: {conditions: [Succeeded=Unknown/Running]}}, run-again: {status: {conditions: [Succeeded=False/Cancelled]}}}
- offering: kafka-cluster
  health: &strimzi
    ready: [{conditions: [Ready=True/Ready]}, {conditions: [Warning=True/UnknownFields, Ready=True/Ready]}]
    progressing: [{conditions: [NotReady=True/Creating]}]
    failed: [{conditions: [NotReady=True/TimeoutException]}]
    suspended: [{conditions: [ReconciliationPaused=True/Paused]}]
- offering: kafka-topic
  inputs: {kafka: kafka-cluster-0}
  health:
    ready: [{conditions: [Ready=True/Ready]}]
    failed: [{conditions: [Ready=False/NotSupported]}]
    suspended: [{conditions: [ReconciliationPaused=True/Paused]}, {conditions: [Unmanaged=True/Unmanaged]}]
- offering: kafka-user
  inputs: {kafka: kafka-cluster-0, topic: kafka-topic-0}
  health: *strimzi
  actions: {renew: {status: {secret: kafka-user-0}, owns: {apiVersion: v1, kind: Secret, metadata: {name: kafka-user-0}}}}
- offering: redis
  health:
    pending: [{}]
    suspended: [{object: {metadata: {annotations: {redis.opstreelabs.in/skip-reconcile: "true"}}}}]
- offering: certificate
  inputs: {hosts: [api.pay-WORLD.example.com]}
  health:
    progressing: [{conditions: [Ready=False/DoesNotExist, Issuing=True/DoesNotExist]}, {conditions: [Ready=True/Ready, Issuing=True/Renewing]}]
    failed: [{conditions: [Ready=False/DoesNotExist, Issuing=False/Failed], lastFailureTime: "2030-01-01T00:00:00Z"}]
    degraded: [{conditions: [Ready=True/Ready, Issuing=False/Failed], lastFailureTime: "2030-01-01T00:00:00Z"}]
    ready: [{conditions: [Ready=True/Ready]}]
  actions: {renew: {}}
- offering: service-monitoring
  inputs: {app: checkout}
  health:
    failed: [{bindings: [{group: monitoring.coreos.com, resource: prometheuses, name: p, namespace: m, conditions: [Accepted=False/InvalidConfiguration]}]}]
    ready: [{}, {bindings: [{group: monitoring.coreos.com, resource: prometheuses, name: p, namespace: m, conditions: [Accepted=True/Accepted]}]}]
- offering: alert-route
  inputs: {url: "https://hooks.example.com/a", routing_key: abcdefabcdefabcdefabcdefabcdefab}
  health:
    failed: [{bindings: [{group: monitoring.coreos.com, resource: alertmanagers, name: a, namespace: m, conditions: [Accepted=False/InvalidConfiguration]}]}]
    ready: [{}, {bindings: [{group: monitoring.coreos.com, resource: alertmanagers, name: a, namespace: m, conditions: [Accepted=True/Accepted]}]}]
- offering: istio-route
  inputs: {host: shop.pay-WORLD.example.com, service: checkout}
  health:
    failed: [{validationMessages: [{level: ERROR, type: {code: IST0101}}]}]
    ready: [{}, {validationMessages: [{level: WARNING, type: {code: IST0132}}]}]
- offering: tracing
  health:
    pending: [{}]
    suspended: [{object: {spec: {managementState: unmanaged}}}]
- offering: helm-app
  health:
    ready: [{conditions: [Ready=True/InstallSucceeded]}, {conditions: [Ready=True/UpgradeSucceeded]}, {conditions: [Ready=True/TestSucceeded]}]
    progressing:
      - {conditions: [Reconciling=True/Progressing, Ready=Unknown/Progressing]}
      - {conditions: [Reconciling=True/ProgressingWithRetry, Ready=Unknown/Progressing]}
      - {conditions: [Ready=False/DependencyNotReady]}
    failed:
      - {conditions: [Stalled=True/RetriesExceeded, Ready=False/UpgradeFailed]}
      - {conditions: [Stalled=True/MissingRollbackTarget]}
      - {conditions: [Ready=False/InstallFailed]}
      - {conditions: [Ready=False/TestFailed]}
      - {conditions: [Ready=False/ArtifactFailed]}
      - {conditions: [Ready=False/AccessDenied]}
      - {conditions: [Ready=False/RollbackSucceeded]}
      - {conditions: [Ready=False/UninstallSucceeded]}
    suspended: [{conditions: [Ready=True/InstallSucceeded], object: {spec: {suspend: true}}}]
  actions: {reconcile: {}, suspend: {}, resume: {}}
- offering: git-application
  inputs: {repository: "https://git.example.com/payments/app.git"}
  health:
    ready: [{health: {status: Healthy}, sync: {status: Synced}}]
    progressing:
      - {health: {status: Progressing}, sync: {status: Synced}}
      - {health: {status: Healthy}, sync: {status: Synced}, operationState: {phase: Running, operation: {}, startedAt: "2030-01-01T00:00:00Z"}}
      - {health: {status: Healthy}, sync: {status: Synced, comparedTo: {destination: {}, source: {repoURL: "https://git.example.com/earlier.git"}}}}
    degraded: [{health: {status: Degraded}, sync: {status: Synced}}, {health: {status: Healthy}, sync: {status: Unknown}, conditions: [ComparisonError=True/Error]}]
    failed: [{health: {status: Healthy}, sync: {status: OutOfSync}, operationState: {phase: Failed, message: refused, operation: {}, startedAt: "2030-01-01T00:00:00Z"}}]
    suspended: [{health: {status: Suspended}, sync: {status: Synced}}]
    pending: [{health: {status: Missing}, sync: {status: OutOfSync}}, {health: {status: Healthy}, sync: {status: OutOfSync}}]
    unknown: [{health: {status: Unknown}, sync: {status: Unknown}}]
  actions: {sync: {}}
- offering: terraform-module
  health:
    ready: [{conditions: [Ready=True/TerraformAppliedSucceed]}, {conditions: [Ready=True/TerraformPlannedNoChanges, Plan=False/TerraformPlannedNoChanges]}, {conditions: [Ready=True/NoDrift]}]
    pending: [&planned {conditions: [Ready=Unknown/TerraformPlannedWithChanges], plan: {pending: plan-main-0123456789}}]
    progressing: [{conditions: [Reconciling=True/Progressing, Ready=Unknown/Progressing]}]
    degraded: [{conditions: [Ready=False/HealthChecksFailed]}, {conditions: [Ready=False/DriftDetected]}, {conditions: [Ready=False/LockHeld]}]
    failed:
      - {conditions: [Stalled=True/RetryLimitReached]}
      - {conditions: [Ready=False/TFExecInitFailed]}
      - {conditions: [Ready=False/TFExecPlanFailed]}
      - {conditions: [Ready=False/TFExecApplyFailed]}
      - {conditions: [Ready=False/AccessDenied]}
      - {conditions: [Ready=False/ArtifactFailed]}
    suspended: [{object: {spec: {suspend: true}}}]
  actions:
    apply: {status: *planned, owns: {apiVersion: v1, kind: ConfigMap, metadata: {name: tfplan-default-terraform-module-0}, data: {tfplan: 1 to add}}}
    suspend: {}
    resume: {}
