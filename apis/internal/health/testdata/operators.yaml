# Statuses in the styles of well-known operators, each through the life of an object.
# They were written for this table, not captured from clusters, and are model-labelled.

# A message broker with one condition, and connectors with tasks.
- {want: healthy, status: {observedGeneration: 2, conditions: [Warning=True/DeprecatedFields, Ready=True], listeners: [{name: plain, addresses: [{host: a, port: 9092}]}]}}
- {want: progressing, status: {observedGeneration: 2, conditions: [NotReady=True/Creating]}}
- {want: degraded, status: {observedGeneration: 2, conditions: [NotReady=True/TimeoutException]}}
- {want: degraded, status: {conditions: [Ready=True], connectorStatus: {connector: {state: RUNNING}, tasks: [{id: 0, state: FAILED}]}}}
- {want: healthy, status: {conditions: [Ready=True], connectorStatus: {connector: {state: RUNNING}, tasks: [{id: 0, state: RUNNING}], type: sink}}}
- {want: suspended, status: {conditions: [ReconciliationPaused=True]}}

# A queue that lists steps, and no summary.
- {want: healthy, status: {conditions: [AllReplicasReady=True/AllPodsAreReady, ClusterAvailable=True/AtLeastOneEndpointAvailable, NoWarnings=False/MemoryRequestAndLimitDifferent, ReconcileSuccess=True/Success]}}
- {want: progressing, status: {conditions: [AllReplicasReady=False/NotAllPodsReady, ClusterAvailable=True, NoWarnings=True, ReconcileSuccess=True]}}
- {want: degraded, status: {conditions: [AllReplicasReady=True, ClusterAvailable=True, ReconcileSuccess=False/Error]}}

# A search cluster with a colour and a phase.
- {want: healthy, status: {health: green, phase: Ready, availableNodes: 3, conditions: [ReconciliationComplete=True, RunningDesiredVersion=True, ElasticsearchIsReachable=True], inProgressOperations: {upscale: {lastUpdatedTime: "2024-05-01T12:00:00Z"}}}}
- {want: progressing, status: {health: green, phase: ApplyingChanges, availableNodes: 3}}
- {want: progressing, spec: {count: 2}, status: {health: green, availableNodes: 1}}
- {want: degraded, status: {health: green, availableNodes: 1, associationStatus: Failed}}

# A SQL cluster with a sentence for a phase.
- {want: healthy, spec: {instances: 3}, status: {phase: Cluster in healthy state, instances: 3, readyInstances: 3, currentPrimary: a, targetPrimary: a, instancesStatus: {healthy: [a, b, c]}, conditions: [Ready=True/ClusterIsReady]}}
- {want: progressing, spec: {instances: 3}, status: {phase: Cluster in healthy state, readyInstances: 3, currentPrimary: a, targetPrimary: b, conditions: [Ready=True]}}
- {want: degraded, status: {phase: Cluster in healthy state, instancesStatus: {healthy: [a], failed: [b]}, conditions: [Ready=True]}}

# A storage cluster that quotes its own health.
- {want: healthy, status: {phase: Ready, state: Created, message: Cluster created successfully, ceph: {health: HEALTH_OK, previousHealth: HEALTH_WARN, capacity: {bytesAvailable: 5, bytesTotal: 9}}}}
- {want: degraded, status: {phase: Ready, state: Created, ceph: {health: HEALTH_ERR}}}

# A chart release with a history.
- {want: healthy, status: {observedGeneration: 2, conditions: [Ready=True/UpgradeSucceeded, Released=True/UpgradeSucceeded], history: [{status: deployed}, {status: failed}], lastAttemptedReleaseAction: upgrade}}
- {want: degraded, status: {conditions: [Ready=False/RollbackSucceeded, Released=False/UpgradeFailed, Remediated=True/RollbackSucceeded], failures: 1}}
- {want: failed, status: {conditions: [Stalled=True/RetriesExceeded, Ready=False/InstallFailed]}}

# An application that is synced from a repository.
- {want: healthy, status: {health: {status: Healthy}, sync: {status: Synced}, resources: [{kind: Service, status: Synced, health: {status: Healthy}}, {kind: CronJob, health: {status: Suspended}}], operationState: {phase: Succeeded, finishedAt: "2024-05-01T12:00:00Z", syncResult: {resources: [{hookPhase: Running}]}}}}
- {want: progressing, status: {health: {status: Healthy}, sync: {status: OutOfSync}}}
- {want: progressing, status: {health: {status: Healthy}, sync: {status: Synced}, operationState: {phase: Running}}}
- {want: degraded, status: {health: {status: Healthy}, sync: {status: Synced}, operationState: {phase: Failed, finishedAt: "2024-05-01T12:00:00Z"}}}

# A canary.
- {want: healthy, status: {phase: Initialized, failedChecks: 0, conditions: [Promoted=True/Initialized]}}
- {want: healthy, status: {phase: Succeeded, conditions: [Promoted=True/Succeeded]}}
- {want: progressing, status: {phase: WaitingPromotion, conditions: [Promoted=Unknown/WaitingPromotion]}}
- {want: failed, status: {phase: Failed, conditions: [Promoted=False/Failed]}}

# A virtual machine.
- {want: healthy, status: {ready: true, created: true, printableStatus: Running, conditions: [Ready=True, LiveMigratable=False/DisksNotLiveMigratable, AgentConnected=True], volumeSnapshotStatuses: [{name: a, enabled: false, reason: not supported}]}}
- {want: suspended, status: {printableStatus: Paused, conditions: [Ready=False, Paused=True/PausedByUser]}}
- {want: degraded, status: {printableStatus: ErrorUnschedulable, conditions: [Ready=False/GuestNotRunning]}}

# A cloud resource that mirrors what its provider says.
- {want: healthy, status: {conditions: [Ready=True/Available, Synced=True/ReconcileSuccess, LastAsyncOperation=True/Success], atProvider: {status: available, versioning: [{status: Suspended}], errorDocument: error.html, deletionProtection: false}}}
- {want: progressing, status: {conditions: [Ready=True/Available, Synced=True/ReconcileSuccess], atProvider: {status: modifying}}}
- {want: degraded, status: {conditions: [Ready=True/Available, Synced=True/ReconcileSuccess, LastAsyncOperation=False/ApplyFailure]}}

# A certificate order, whose authorizations say how they began.
- {want: healthy, status: {state: valid, authorizations: [{initialState: pending, challenges: [{type: http-01}]}]}}
- {want: degraded, status: {state: errored, reason: rate limited}}

# A policy that is applied to many clusters.
- {want: healthy, status: {compliant: Compliant, status: [{clustername: a, compliant: Compliant}], details: [{compliant: Compliant, history: [{message: NonCompliant}]}]}}
- {want: degraded, status: {compliant: NonCompliant, status: [{clustername: a, compliant: NonCompliant}]}}
- {want: healthy, status: {conditions: [Scheduled=True/Success, FullyApplied=True/FullyAppliedSuccess], aggregatedStatus: [{applied: true, health: Healthy, status: {observedGeneration: 1, replicas: 1, readyReplicas: 1}}]}}
- {want: degraded, status: {conditions: [Scheduled=True/Success, FullyApplied=True], aggregatedStatus: [{applied: true, health: Unhealthy}]}}

# A playbook, whose operator keeps its last success beside the next run.
- {want: healthy, status: {conditions: [Failure=False, Running=True/Successful, Successful=True/Successful]}}
- {want: unknown, status: {conditions: [Failure=False, Running=True/Running, Successful=True/Successful]}}
- {want: degraded, status: {conditions: [Running=False/Running, Failure=True/Failed]}}

# An identity server.
- {want: healthy, status: {conditions: [Ready=True, HasErrors=False, RollingUpdate=False]}}
- {want: progressing, status: {conditions: [Ready=True, HasErrors=False, RollingUpdate=True]}}
- {want: degraded, status: {conditions: [Ready=True, HasErrors=True]}}

# A metrics server with shards.
- {want: healthy, spec: {replicas: 1}, status: {paused: false, replicas: 1, updatedReplicas: 1, availableReplicas: 1, conditions: [Available=True, Reconciled=True], shardStatuses: [{replicas: 1, availableReplicas: 1, updatedReplicas: 1}]}}
- {want: healthy, spec: {replicas: 1, shards: 2}, status: {shards: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2, conditions: [Available=True, Reconciled=True]}}
- {want: degraded, status: {conditions: [Available=Degraded/SomePodsNotReady, Reconciled=True]}}

# A cluster operator.
- {want: healthy, status: {conditions: [Available=True/AsExpected, Progressing=False/AsExpected, Degraded=False/AsExpected, Upgradeable=False/AdminAckRequired, DNSManaged=False/NoDNSZones], relatedObjects: [{name: a}]}}
- {want: progressing, status: {conditions: [Available=True, Progressing=True/Upgrading, Degraded=False]}}

# A stream pipeline.
- {want: healthy, status: {phase: Running, conditions: [Configured=True/Successful, Deployed=True/Successful, VerticesHealthy=True/Successful], vertexCount: 3}}
- {want: degraded, status: {phase: Deployed, conditions: [ChildResourceDeployed=True, ChildResourcesHealthy=True, UpgradeSucceeded=False/Failed]}}
- {want: progressing, status: {phase: Running, currentHash: a, updateHash: b, conditions: [Deployed=True]}}

# Tasks.
- {want: progressing, kind: PipelineRun, status: {startTime: "2024-05-01T11:00:00Z", conditions: [Succeeded=Unknown/Running]}}
- {want: healthy, kind: TaskRun, status: {startTime: "2024-05-01T11:00:00Z", completionTime: "2024-05-01T12:00:00Z", conditions: [Succeeded=True], retriesStatus: [{conditions: [Succeeded=False/Failed]}]}, finished: true}
- {want: failed, kind: TaskRun, status: {conditions: [Succeeded=False/TaskRunTimeout]}, finished: true}
- {want: healthy, kind: TrainingJob, status: {startTime: "2024-05-01T11:00:00Z", conditions: [Created=True, Running=False/JobSucceeded, Succeeded=True]}, finished: true}
- {want: healthy, kind: Backup, status: {phase: Completed, warnings: 2, completionTimestamp: "2024-05-01T12:00:00Z"}, finished: true}
- {want: degraded, kind: Backup, status: {phase: FailedValidation, validationErrors: [no such location]}, says: no such location}
- {want: healthy, kind: Schedule, status: {phase: Enabled}}

# A platform's version, and a pool of machines.
- {want: healthy, status: {desired: {version: 4.1.2}, history: [{state: Completed}, {state: Partial}], conditions: [RetrievedUpdates=False/NoChannel, ImplicitlyEnabledCapabilities=False/AsExpected, ReleaseAccepted=True/PayloadLoaded, Available=True, Failing=False, Progressing=False]}}
- {want: healthy, status: {machineCount: 3, readyMachineCount: 3, updatedMachineCount: 3, degradedMachineCount: 0, conditions: [RenderDegraded=False, Updated=True, Updating=False, Degraded=False]}}
- {want: progressing, status: {machineCount: 3, readyMachineCount: 2, conditions: [Updated=False, Updating=True, Degraded=False]}}
- {want: degraded, status: {machineCount: 3, readyMachineCount: 3, degradedMachineCount: 1, conditions: [Updated=True]}}

# A machine in a cluster, with conditions in two forms.
- {want: healthy, status: {phase: Running, initialization: {infrastructureProvisioned: true}, conditions: [Available=True/Available, Ready=True/Ready, UpToDate=True/UpToDate, NodeHealthy=True, Paused=False/NotPaused, Deleting=False/NotDeleting, Updating=False/NotUpdating], deprecated: {v1beta1: {conditions: [Ready=False]}}}}
- {want: healthy, status: {phase: Provisioned, conditions: [Ready=True], failureDomains: {a: {controlPlane: true}}, v1beta2: {conditions: [Available=True, RollingOut=False/NotRollingOut, ScalingUp=False/NotScalingUp, Remediating=False/NotRemediating], workers: {desiredReplicas: 2, replicas: 2, readyReplicas: 2, upToDateReplicas: 2}}}}
- {want: progressing, status: {phase: Provisioned, conditions: [Ready=True], v1beta2: {conditions: [Available=True, RollingOut=True/RollingOut]}}}

# An installed operator, whose conditions are a history of phases, and its plan.
- {want: healthy, status: {phase: Succeeded, reason: InstallSucceeded, conditions: [{phase: Pending}, {phase: Failed}, {phase: Succeeded}], requirementStatus: [{status: Present, dependents: [{status: Satisfied}]}]}}
- {want: progressing, status: {phase: InstallReady, reason: AllRequirementsMet, requirementStatus: [{status: NotPresent}]}}
- {want: progressing, status: {phase: RequiresApproval, conditions: [Installed=False]}}

# A replicated volume.
- {want: healthy, status: {state: attached, robustness: healthy, restoreRequired: false, cloneStatus: {state: ""}, conditions: [WaitForBackingImage=False, TooManySnapshots=False, Scheduled=True, Restore=False], kubernetesStatus: {pvStatus: Bound, workloadsStatus: [{podStatus: Running}]}}}
- {want: degraded, status: {state: attached, conditions: [Scheduled=False/ReplicaSchedulingFailure]}}

# A revision that is scaled to zero, and an event source.
- {want: healthy, status: {actualReplicas: 0, desiredReplicas: 0, conditions: [Active=False/NoTraffic, ContainerHealthy=True, Ready=True, ResourcesAvailable=True], containerStatuses: [{name: a, imageDigest: b}]}}
- {want: healthy, status: {conditions: [DeadLetterSinkResolved=True/DeadLetterSinkNotConfigured, OIDCIdentityCreated=True/authentication-oidc feature disabled, Ready=True, SubscriptionReady=True]}}

# A certificate that has been renewed after a failure.
- {want: healthy, status: {conditions: [Ready=True/Ready], failedIssuanceAttempts: 1, lastFailureTime: "2024-05-01T11:00:00Z", revision: 2}}
- {want: degraded, status: {conditions: [Ready=True/Ready, Issuing=False/Failed]}}

# A node that a provisioner may replace.
- {want: healthy, status: {conditions: [Launched=True, Registered=True, Initialized=True, ConsistentStateFound=True, Consolidatable=True, Ready=True]}}

# A gateway with a listener that serves no routes, and one that cannot.
- {want: healthy, status: {conditions: [Accepted=True, Programmed=True], listeners: [{name: a, attachedRoutes: 0, conditions: [Accepted=True, Conflicted=False/NoConflicts, ResolvedRefs=True, Programmed=True]}]}}
- {want: degraded, status: {conditions: [Accepted=True, Programmed=True, Ready=True], listeners: [{name: a, conditions: [ResolvedRefs=False/InvalidCertificateRef]}]}}

# A member cluster, and a secret that is copied to many namespaces.
- {want: healthy, status: {conditions: [HubAcceptedManagedCluster=True, ManagedClusterJoined=True, ManagedClusterConditionAvailable=True, ManagedClusterConditionClockSynced=True]}}
- {want: degraded, status: {conditions: [Ready=True], failedNamespaces: [{namespace: a, reason: forbidden}], provisionedNamespaces: [b]}}

# A database with components.
- {want: healthy, status: {state: ready, ready: 5, size: 5, conditions: [initializing=True, ready=True, initializing=True, ready=True], proxy: {ready: 2, size: 2, status: ready}, backup: {}}}
- {want: healthy, status: {phase: Running, currentMembers: 3, currentStatefulSetReplicas: 3, version: 6.0.5}}
- {want: healthy, status: {conditions: [Ready=True/StatefulSetReady, StorageResized=True, Updated=True, PrimarySwitched=True/SwitchPrimary], replicas: 3, currentPrimary: a, replicationStatus: {a: Master, b: Slave}}}

# A runner set, and a fleet.
- {want: progressing, spec: {replicas: 3}, status: {replicas: 3, readyReplicas: 1, availableReplicas: 3}}
- {want: healthy, status: {conditions: [Ready=True/ScaledObjectReady], health: {s0: {numberOfFailures: 0, status: Happy}}}}
- {want: degraded, status: {conditions: [Ready=True/ScaledObjectReady], health: {s0: {numberOfFailures: 4, status: Failing}}}}

# Tasks that keep their times under other names.
- {want: progressing, kind: Stack, status: {lastUpdate: {state: succeeded}, conditions: [Ready=False/NotReadyInProgress, Reconciling=True/StackProcessing]}}
- {want: healthy, kind: Restore, status: {started: true, finished: true, conditions: [Ready=True, Progressing=False/Finished, Completed=True/Succeeded]}}
- {want: degraded, kind: Restore, status: {started: true, finished: true, conditions: [Ready=True, Progressing=False/Finished, Completed=True/Failed]}}

# A queue that is active or not, and the work that waits in it.
- {want: progressing, status: {conditions: [Active=False/ParentIsInactive]}}
- {want: degraded, status: {conditions: [QuotaReserved=False/Inadmissible]}}
- {want: healthy, status: {conditions: [Active=False/Idle, Ready=True]}}
