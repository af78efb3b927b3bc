# One case for each turn that a convention can take, under the rule that decides it. cases_test.go has the format.

- {want: unknown by no-status}
- {want: unknown by no-status, apiVersion: monitoring.coreos.com/v1, kind: Prometheus, says: '--health-rules a file with {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, current: "true"}'}

- {want: unknown by no-convention, status: {colour: blue}}
- {want: unknown by no-convention, status: {conditions: [Error=False]}}
- {want: unknown by no-convention, status: {conditions: [Running=True/Running, Initialized=True]}}
- {want: unknown by no-convention, status: {state: 1}}
- {want: unknown by no-convention, spec: {replicas: 2}, status: {replicas: 2}}
- {want: unknown by no-convention, spec: {replicas: 0}, status: {readyReplicas: 0}}
- {want: unknown by no-convention, status: {parents: []}}
- {want: unknown by no-convention, status: {storage: {health: HEALTH_OK}}}
- {want: unknown by no-convention, status: {conditions: [Launched=True, Registered=True]}}
- {want: progressing by other-conditions, status: {conditions: [Created=True, Running=True], startTime: "2024-05-01T11:00:00Z"}}
- {want: unknown by no-convention, status: {conditions: [Deprecated=True]}}
- {want: unknown by no-convention, status: {conditions: [Scheduled=True, DriftFound=True]}}
- {want: unknown by no-convention, status: {conditions: [Progressing=False/Waiting, Degraded=False]}}
- {want: unknown by no-convention, spec: {replicas: 2}, status: {currentNodes: 2}}

- {want: unknown by unreadable, status: {conditions: 3, phase: Ready}}

- {want: healthy by known-kind, apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor}
- {want: healthy by known-kind, apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, status: {scaledobjects: web}}
- {want: healthy by known-kind, apiVersion: networking.istio.io/v1, kind: VirtualService, status: {validationMessages: [{level: WARNING}]}}

- {want: suspended by paused, spec: {suspend: true}, status: {conditions: [Ready=True]}}
- {want: suspended by paused, spec: {updateStrategy: {rollingUpdate: {paused: true}}}, status: {phase: Ready}}
- {want: suspended by paused, status: {conditions: [Ready=True, ReconciliationPaused=True]}}
- {want: suspended by paused, status: {conditions: [Ready=True, Synced=False/ReconcilePaused]}}
- {want: suspended by paused, spec: {paused: true}, status: {conditions: [Available=True, Completed=True]}}
- {want: suspended by paused, metadata: {annotations: {a.example/pause-reconciliation: "true"}}, status: {phase: Ready}}
- {want: suspended by paused, metadata: {annotations: {a.example/reconcile: disabled}}, status: {phase: Ready}}
- {want: suspended by paused, spec: {state: stopped}, status: {conditions: [Ready=True]}}
- {want: suspended by paused, spec: {shutdown: true}, status: {conditions: [PodsReady=True]}}
- {want: suspended by paused, status: {conditions: [Ready=True/Hibernated]}}

- {want: progressing by stale, status: {observedGeneration: 1, conditions: [Ready=True]}}
- {want: progressing by stale, status: {observedGeneration: 1, conditions: [Stalled=True]}}
- {want: progressing by stale, status: {lastObservedGeneration: 1, phase: Ready}}
- {want: progressing by stale, status: {lastAppliedGeneration: 1, phase: Ready}}

- {want: failed by final-condition, status: {observedGeneration: 1, conditions: [{type: Stalled, status: "True", observedGeneration: 2}]}}
- {want: failed by final-condition, status: {conditions: [Succeeded=False/Timeout]}, finished: true}
- {want: failed by final-condition, status: {conditions: [Available=True, Progressing=False/ProgressDeadlineExceeded]}}
- {want: failed by final-condition, status: {conditions: [Complete=True/JobFailed]}, finished: true}
- {want: failed by final-condition, status: {phase: Failed, message: the disk is full, conditions: [Failed=True]}, says: the disk is full}

- {want: healthy by summary-condition, spec: {paused: false}, status: {conditions: [Ready=True, Paused=False/NotPaused]}}
- {want: healthy by summary-condition, status: {conditions: [{type: Ready, status: "True", observedGeneration: 2}, {type: Error, status: "True", observedGeneration: 1}]}}
- {want: progressing by summary-condition, status: {conditions: [Succeeded=False/Pending]}}
- {want: progressing by summary-condition, status: {conditions: [Ready=False/Creating]}}
- {want: degraded by summary-condition, status: {conditions: [Ready=False/SecretNotFound]}}
- {want: progressing by summary-condition, status: {conditions: [Ready=Unknown]}}
- {want: unknown by summary-condition, status: {conditions: [Ready=Perhaps]}}
- {want: degraded by summary-condition, status: {conditions: [Available=Degraded]}}
- {want: degraded by summary-condition, status: {conditions: [Ready=True, Synced=False]}}
- {want: degraded by summary-condition, status: {conditions: [Ready=True, Healthy=False]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True, Active=False/NoTraffic, Warning=True]}}
- {want: healthy by summary-condition, status: {conditions: [ready=True, error=True, ready=True]}}
- {want: healthy by summary-condition, status: {conditions: [Available=True, NoErrors=True]}}
- {want: healthy by summary-condition, status: {conditions: [Available=True, Progressing=True/NewReplicaSetAvailable]}}
- {want: healthy by summary-condition, status: {conditions: [{type: Starting, status: "True", lastTransitionTime: "2024-05-01T11:00:00Z"}, {type: Ready, status: "True", lastTransitionTime: "2024-05-01T12:00:00Z"}]}}
- {want: healthy by summary-condition, status: {phase: Sideways, conditions: [Ready=True]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True, DeadLetterSinkResolved=True, FailureDomainsReady=True]}}
- {want: degraded by summary-condition, status: {conditions: [Ready=True/UpgradeFailed]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True/NoError]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True, Active=False/TimedOut, BackupConfigured=False/NotConfigured]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True, Upgrading=True/UpgradeCompleted, ScalingLimited=True]}}
- {want: healthy by summary-condition, status: {phase: Streaming, conditions: [Ready=True]}}
- {want: healthy by summary-condition, spec: {runPolicy: {suspend: true}}, status: {conditions: [Suspended=True, Succeeded=True]}, finished: true}
- {want: healthy by summary-condition, status: {conditions: [Ready=True], history: [{status: failed}], previousAttempts: [{error: refused}], lastFailure: {phase: Failed}}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True], backups: [{phase: Failed, finishedAt: "2024-05-01T11:00:00Z"}, {phase: Completed, finishedAt: "2024-05-01T12:00:00Z"}]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True/RecoveredFromFailure, BackupReady=False/Disabled, CacheReady=False/NotRequired]}}
- {want: progressing by summary-condition, status: {conditions: [Ready=True/ClusterUpgrading]}}
- {want: healthy by summary-condition, status: {conditions: [Available=True/Reconciling]}}
- {want: degraded by summary-condition, status: {conditions: [Accepted=True/ConfigInvalid]}}
- {want: progressing by summary-condition, status: {conditions: [Ready=False/ProcessStopped]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True, ProvisioningStarted=True/PreCheckSucceed, Warning=True/LookupFailed]}}
- {want: healthy by summary-condition, status: {conditions: [Ready=True, IngressAvailable=False/IngressNotAvailable], pools: [{replicas: 2, updatedReplicas: 2}]}}
- {want: degraded by summary-condition, status: {phase: Running, condition: {type: Ready, status: "False", reason: Error}}}

- {want: degraded by negative-condition, status: {conditions: [Ready=True, Failed=True]}}
- {want: degraded by negative-condition, status: {conditions: [ready=True, ready=True, error=True]}}
- {want: degraded by negative-condition, status: {conditions: [Available=True, Degraded=True]}}
- {want: progressing by negative-condition, status: {conditions: [NotReady=True/Creating]}}
- {want: degraded by negative-condition, status: {conditions: [Ready=True, PodsFailedToStart=True]}}
- {want: degraded by negative-condition, status: {conditions: [{type: SyncError, message: no such folder}], health: {status: Healthy}}}
- {want: degraded by negative-condition, status: {conditions: [Ready=True, NoMatchingInstance=True]}}
- {want: progressing by negative-condition, status: {conditions: [Available=True, NotSynced=True]}}
- {want: terminating by negative-condition, status: {conditions: [Ready=True, Deleting=True]}}

- {want: progressing by work-in-progress, status: {conditions: [Available=True, Progressing=True/ReplicationControllerUpdated]}}
- {want: progressing by work-in-progress, status: {conditions: [Ready=True, Issuing=True]}}
- {want: progressing by work-in-progress, status: {conditions: [Ready=True, ScalingDown=True]}}
- {want: progressing by work-in-progress, status: {conditions: [Ready=True, RestartRequired=True]}}
- {want: progressing by work-in-progress, status: {conditions: [Ready=True, Defragmenting=True]}}
- {want: progressing by work-in-progress, status: {phase: Running, conditions: [{type: Progressing}]}}
- {want: progressing by work-in-progress, status: {conditions: [PartiallyReady=True]}}

- {want: healthy by other-conditions, status: {conditions: [PodsReady=True, Upgrading=False]}}
- {want: progressing by other-conditions, status: {conditions: [PodsReady=True, SchemaApplied=False]}}
- {want: progressing by other-conditions, status: {conditions: [Deployed=True, WorkersReady=False]}}
- {want: progressing by other-conditions, status: {phase: Running, conditions: [CopyCompleted=False/Waiting]}}
- {want: degraded by other-conditions, status: {conditions: [Launched=False/InsufficientCapacity]}}
- {want: healthy by other-conditions, status: {conditions: [Running=True/Successful]}}
- {want: degraded by other-conditions, status: {conditions: [Ready=True, Archiving=False/ArchivingFailing]}}
- {want: degraded by other-conditions, status: {conditions: [Ready=True, Backup=Failed]}}
- {want: progressing by other-conditions, status: {conditions: [Ready=True, WorkersReady=False/WaitingForPods]}}
- {want: healthy by other-conditions, status: {conditions: [RecommendationProvided=True]}}
- {want: healthy by other-conditions, status: {conditions: [SchemaRegistered=True, KeysGenerated=True, TLSEnabled=False]}}
- {want: healthy by other-conditions, status: {conditions: [SignatureVerified=True, UpdateAvailable=False]}}
- {want: progressing by other-conditions, status: {conditions: [Ready=True, DatabaseReady=False]}}
- {want: progressing by other-conditions, status: {phase: Running, conditions: [ConfigValid=False]}}
- {want: degraded by other-conditions, status: {conditions: [Ready=True, Connected=False/ConnectionRefused]}}
- {want: degraded by other-conditions, status: {conditions: [Deployed=True, Irreconcilable=True/ReconcileError]}}
- {want: degraded by other-conditions, status: {conditions: [Ready=True, {type: Polling, status: "False", message: failed to fetch}]}}
- {want: progressing by other-conditions, status: {conditions: [Ready=True, UpToDate=False]}}
- {want: progressing by other-conditions, status: {conditions: [Ready=True, ReconcileSuccess=False]}}
- {want: progressing by other-conditions, status: {conditions: [Available=True, Balanced=False/Unbalanced]}}
- {want: progressing by other-conditions, status: {conditions: [ChecksPassed=True, Formed=False/NotAllPodsReady]}}
- {want: healthy by other-conditions, status: {conditions: [Reconciling=False, Stalled=False]}}
- {want: healthy by other-conditions, status: {conditions: [Progressing=False/RolloutCompleted]}}

- {want: healthy by phase, status: {phase: Running}}
- {want: progressing by phase, status: {phase: Running, startedAt: "2024-05-01T11:00:00Z"}}
- {want: progressing by phase, status: {state: NOT_READY}}
- {want: failed by phase, status: {phase: Failed}}
- {want: degraded by phase, status: {phase: UpdateFailed}}
- {want: degraded by phase, status: {phase: Failed, conditions: [Ready=True]}}
- {want: degraded by phase, status: {phase: Ready, health: yellow}}
- {want: unknown by phase, status: {phase: Sideways}}
- {want: progressing by phase, status: {phase: Defragmenting, conditions: [Ready=True]}}
- {want: degraded by phase, status: {state: another one already exists}}
- {want: progressing by phase, status: {state: its pods are not owned by us, health: green}}
- {want: healthy by phase, status: {phase: Ready, state: Created}}
- {want: healthy by phase, status: {phase: CompletedWithWarnings}}
- {want: progressing by phase, kind: DatabaseBackup, status: {state: Running}}
- {want: healthy by phase, kind: ScheduledBackup, status: {state: Active}}
- {want: failed by phase, status: {phase: Error, message: no pod, finishedAt: "2024-05-01T12:00:00Z"}, says: no pod, finished: true}
- {want: failed by phase, status: {phase: PartiallyFailed, completionTimestamp: "2024-05-01T12:00:00Z"}, finished: true}
- {want: degraded by phase, status: {phase: Error, startedAt: "2024-05-01T13:00:00Z", finishedAt: "2024-05-01T12:00:00Z"}}
- {want: degraded by phase, status: {phase: Error, finishedAt: "0001-01-01T00:00:00Z"}}
- {want: failed by phase, status: {phase: Failed, failureReason: no bucket}, says: no bucket}
- {want: healthy by phase, spec: {suspend: true}, status: {phase: Succeeded}, finished: true}
- {want: failed by phase, spec: {suspend: true}, status: {phase: Failed, endTime: "2024-05-01T12:00:00Z"}, finished: true}
- {want: healthy by phase, metadata: {annotations: {a.example/paused-scale-in: "true", a.example/tls: disabled}}, status: {phase: Ready}}
- {want: healthy by phase, status: {phase: Ready, error: none, lastError: refused, onError: continue, errors: []}}
- {want: healthy by phase, status: {phase: Ready, availableIPs: 3, totalIPs: 9, maxUnhealthy: 2}}
- {want: healthy by phase, spec: {updateStrategy: {type: OnDelete}}, status: {phase: Running, currentRevision: a, updateRevision: b}}
- {want: healthy by phase, status: {phase: Running, currentValue: "1", targetValue: "2"}}
- {want: healthy by phase, status: {phase: Ready, tls: {status: Disabled}, backup: {state: NotConfigured}, update: {available: false}, logging: {level: error}}}
- {want: healthy by phase, status: {phase: Succeeded, finishedAt: "2024-05-01T12:00:00Z", nodes: {first-try: {phase: Failed}}}, finished: true}
- {want: progressing by phase, status: {phase: Maintenance, conditions: [Ready=True]}}
- {want: degraded by phase, status: {phase: RollbackCompleted}}
- {want: progressing by phase, status: {status: runningWorkflow}}
- {want: progressing by phase, status: {phase: Unassigned, conditions: [Accepted=True]}}
- {want: healthy by phase, status: {phase: Running, message: 3 passed and 0 failed, logLevel: error, topicName: errors, errors: "0", retryOnFailed: true}}
- {want: healthy by phase, status: {phase: Running, policy: {a: Active, b: Fail}, change: {type: Scaling, result: Succeeded}}}
- {want: healthy by phase, status: {phase: Running, replicas: 2, updatedReplicas: 2, unavailableReplicas: 0}}

- {want: degraded by error-field, status: {readyToUse: true, error: {message: no room}}}
- {want: degraded by error-field, status: {phase: Retrying, error: refused, finishedAt: "2024-05-01T12:00:00Z"}}
- {want: degraded by error-field, status: {phase: Ready, syncError: no route}, says: no route}
- {want: degraded by error-field, status: {conditions: [Ready=True], validationErrors: [no such class]}, says: no such class}
- {want: degraded by error-field, status: {phase: Running, reason: ReconcileFailed}}
- {want: degraded by error-field, status: {state: attached, robustness: faulted}, says: status.robustness is faulted}
- {want: degraded by error-field, status: {phase: Running, message: "Failed to create a Service: denied"}}
- {want: degraded by error-field, status: {phase: Running, errorCode: AccessDenied}}
- {want: degraded by error-field, status: {phase: Running, problems: [no such output]}}

- {want: healthy by boolean, status: {ready: true}}
- {want: progressing by boolean, status: {ready: false, phase: Running}}
- {want: degraded by boolean, status: {state: Completed, pass: false}}
- {want: degraded by boolean, status: {phase: Running, failed: true}}
- {want: progressing by boolean, status: {phase: Running, controlPlaneReady: false}}
- {want: progressing by boolean, status: {phase: Deployed, upgradeInProgress: Canary}}
- {want: suspended by boolean, status: {ready: true, paused: true}}
- {want: healthy by boolean, status: {ready: true, autoScaling: true, ignoreErrors: true}}
- {want: degraded by boolean, status: {phase: Running, reconcileFailed: true}}
- {want: progressing by boolean, status: {phase: Active, restartPending: true}}
- {want: progressing by boolean, status: {phase: Active, upToDate: false}}

- {want: healthy by replicas, spec: {replicas: 0}, status: {observedGeneration: 2, availableReplicas: 0, conditions: [Available=False]}}
- {want: healthy by replicas, spec: {replicas: 2}, status: {readyReplicas: 2}}
- {want: progressing by replicas, spec: {replicas: 2}, status: {readyReplicas: 1, conditions: [Ready=True]}}
- {want: progressing by replicas, spec: {replicas: 2}, status: {readyReplicas: 2, updatedReplicas: 1}}
- {want: suspended by replicas, spec: {replicas: 2, updateStrategy: {partition: 1}}, status: {readyReplicas: 2, updatedReplicas: 1}}
- {want: healthy by replicas, spec: {replicas: 2}, status: {updatedReadyReplicas: 2}}
- {want: progressing by replicas, spec: {replicas: 2}, status: {readyReplicas: 2, updatedReplicas: 2, updatedReadyReplicas: 1}}
- {want: progressing by replicas, spec: {replicas: 2}, status: {replicas: 1}}
- {want: progressing by replicas, status: {phase: Running, replicas: 2, updatedReplicas: 2}}

- {want: progressing by counts, status: {ready: 2/3}}
- {want: healthy by counts, status: {ready: 3/3}}
- {want: progressing by counts, status: {health: green, availableNodes: 1, expectedNodes: 2}}
- {want: progressing by counts, spec: {instances: 3}, status: {readyInstances: 2, conditions: [Ready=True]}}
- {want: healthy by counts, status: {currentHealthy: 3, expectedMachines: 3}}
- {want: degraded by counts, status: {phase: Ready, unhealthyMembers: 1}}
- {want: progressing by counts, spec: {replicas: 3}, status: {phase: Running, readyMembers: 1}}
- {want: progressing by counts, status: {nodes: 3, readyNodes: 3, updatedNodes: 1}}
- {want: progressing by counts, status: {phase: Running, unreadyMembers: [c]}}

- {want: healthy by schedule, status: {lastScheduleTime: "2024-05-01T12:00:00Z"}}
- {want: degraded by schedule, status: {lastScheduleTime: "2024-05-01T12:00:00Z", lastSuccessfulTime: "2024-05-01T11:00:00Z"}}

- {want: progressing by versions, status: {phase: Running, currentRevision: a, updateRevision: b}}
- {want: progressing by versions, status: {phase: Running, version: "9.4", targetVersion: "9.5"}}

- {want: progressing by parents, spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, conditions: [Accepted=True]}]}, says: "parentRefs[1]"}
- {want: progressing by parents, spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, conditions: [Accepted=True]}, {parentRef: {name: b}}]}}
- {want: progressing by parents, spec: {parentRefs: [{name: a}, {name: a, namespace: other}]}, status: {parents: [{parentRef: {name: a}, conditions: [Accepted=True]}]}}
- {want: progressing by parents, spec: {parentRefs: [{name: a, sectionName: s}, {name: a, sectionName: t}]}, status: {parents: [{parentRef: {name: a, sectionName: s}, conditions: [Accepted=True]}]}}

- {want: healthy by part-conditions, status: {parents: [{controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}]}}
- {want: degraded by part-conditions, status: {parents: [{controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]},{controllerName: a, conditions: [{type: Accepted, status: "False", observedGeneration: 2}]}]}}
- {want: progressing by part-conditions, status: {parents: [{controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]},{controllerName: b, conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}]}}
- {want: healthy by part-conditions, status: {parents: [{controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]},{controllerName: a, conditions: [{type: Accepted, status: "False", observedGeneration: 1}]}]}}
- {want: healthy by part-conditions, metadata: {namespace: n1}, spec: {parentRefs: [{name: a, sectionName: s}]}, status: {parents: [{parentRef: {kind: Gateway, namespace: n1, name: a}, conditions: [Accepted=True]}]}}
- {want: degraded by part-conditions, status: {conditions: [Ready=True], shards: [{conditions: [Ready=False/DiskError]}]}, says: "status.shards[0]"}
- {want: degraded by part-conditions, status: {conditions: [Ready=True], checks: [{type: Healthy, status: "False"}]}}
- {want: degraded by part-conditions, apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, status: {bindings: [{conditions: [Accepted=False/InvalidConfiguration]}]}}

- {want: healthy by part-phases, status: {applicationState: {state: COMPLETED}}}
- {want: degraded by part-phases, status: {workerStatus: {tasks: [{state: FAILED}]}, conditions: [Ready=True]}}
- {want: degraded by part-phases, status: {phase: Ready, storage: {health: HEALTH_WARN}}}
- {want: healthy by part-phases, status: {conditions: [{type: OrphanedResourceWarning}], health: {status: Healthy}}}
- {want: degraded by part-phases, status: {conditions: [Ready=True], anything: [{state: Ready}, {state: Failed, message: no disk}]}, says: "status.anything[1].state is Failed: no disk"}
- {want: degraded by part-phases, status: {conditions: [Ready=True], targets: [{name: a, error: refused}]}, says: refused}
- {want: degraded by part-phases, status: {conditions: [Ready=True], members: [{healthy: false}]}}
- {want: degraded by part-phases, status: {conditions: [Ready=True], resources: [{health: {status: Degraded}}]}}
- {want: degraded by part-phases, status: {phase: Running, workerStates: {a: RUNNING, b: FAILED}}}
- {want: progressing by part-phases, status: {conditions: [Ready=True], members: [{ready: false}]}}
- {want: progressing by part-phases, status: {jobResult: {status: running}}}
- {want: healthy by part-phases, status: {scale: {statusReplicas: 2/2}}}
- {want: degraded by part-phases, status: {conditions: [Ready=True], backups: [{phase: Failed, finishedAt: "2024-05-01T12:00:00Z"}, {phase: Completed, finishedAt: "2024-05-01T11:00:00Z"}]}}
- {want: degraded by part-phases, apiVersion: networking.istio.io/v1, kind: VirtualService, status: {validationMessages: [{level: ERROR}]}}
- {want: suspended by part-phases, status: {printableStatus: Stopped, conditions: [Ready=True]}}
- {want: degraded by part-phases, status: {phase: Running, components: {api: Ready, db: Failed}}}
- {want: degraded by part-phases, status: {phase: Running, targets: [{state: Active, errors: [refused]}]}}
- {want: degraded by part-phases, status: {phase: Completed, verdict: Fail}}
- {want: healthy by part-phases, status: {lastUpdate: {state: succeeded}}}
- {want: healthy by part-phases, status: {applicationState: {state: COMPLETED}, executorState: {a: FAILED, b: COMPLETED}, terminationTime: "2024-05-01T12:00:00Z"}, finished: true}

# A task whose word is in a part of its status, or in a condition that is not its summary.
- {want: failed, finished: true, status: {applicationState: {state: FAILED}, terminationTime: "2024-05-01T12:00:00Z"}}
- {want: healthy, finished: true, status: {applicationState: {state: COMPLETED}, terminationTime: "2024-05-01T12:00:00Z"}}
- {want: degraded, status: {applicationState: {state: FAILED}}}
- {want: failed, status: {conditions: [Admitted=True, Finished=True/Failed]}}

# What is no trouble, though its words are.
- {want: healthy, status: {syncStatus: Succeeded, interfaces: [{linkAdminState: down}]}}
- {want: healthy, spec: {replicas: 5}, status: {replicas: 5, readyReplicas: 2, allocatedReplicas: 3}}
- {want: progressing, spec: {replicas: 5}, status: {replicas: 5, readyReplicas: 1, allocatedReplicas: 3}}
- {want: suspended, status: {conditions: [Hibernating=True, Unreachable=True]}}

- {want: healthy, status: {health: {healthy: true}}}
- {want: healthy, status: {conditions: [{type: Syncing, status: "False", message: Sync Completed}]}}
- {want: unknown, status: {conditions: [{type: Syncing, status: "False", message: Not completed}]}}
- {want: degraded, status: {conditions: [Ready=True, Schedulable=False/DiskPressure]}}
