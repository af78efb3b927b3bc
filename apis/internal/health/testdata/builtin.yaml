# The built-in kinds. test/e2e/health has the workloads under their real controllers.

- {apiVersion: apiregistration.k8s.io/v1, kind: APIService, want: degraded MissingEndpoints, status: {conditions: [Available=False/MissingEndpoints]}}
- {apiVersion: apiregistration.k8s.io/v1, kind: APIService, want: healthy Local, status: {conditions: [Available=True/Local]}}

- {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, want: failed Denied, status: {conditions: [Denied=True]}}
- {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, want: progressing Pending}
- {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, want: healthy, status: {conditions: [Approved=True]}}

- {apiVersion: v1, kind: ComponentStatus, want: degraded NotHealthy, conditions: [Healthy=False]}
- {apiVersion: v1, kind: ComponentStatus, want: healthy, conditions: [Healthy=True]}

- {apiVersion: v1, kind: ConfigMap, want: healthy, data: {status: Failed}}

- {apiVersion: batch/v1, kind: CronJob, want: degraded LastRunFailed, status: {lastScheduleTime: "2024-05-01T12:00:00Z"}}
- {apiVersion: batch/v1, kind: CronJob, want: healthy}
- {apiVersion: batch/v1, kind: CronJob, want: healthy, status: {lastScheduleTime: "2024-05-01T12:00:00Z", active: [{name: a}]}}
- {apiVersion: batch/v1, kind: CronJob, want: healthy, status: {lastScheduleTime: "2024-05-01T12:00:00Z", lastSuccessfulTime: "2024-05-01T12:00:00Z"}}
- {apiVersion: batch/v1, kind: CronJob, want: suspended Suspended, spec: {suspend: true}}

- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, want: failed KindConflict, status: {conditions: [Established=True, NamesAccepted=False/KindConflict]}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, want: healthy, status: {conditions: [Established=True]}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, want: progressing Installing}

- {apiVersion: apps/v1, kind: DaemonSet, want: healthy NoNodes, status: {observedGeneration: 2}}
- {apiVersion: apps/v1, kind: DaemonSet, want: healthy PartlyUpdated, spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 1, numberAvailable: 1}}

- {apiVersion: apps/v1, kind: Deployment, want: degraded FailedCreate, status: {observedGeneration: 2, conditions: [ReplicaFailure=True/FailedCreate]}}
- {apiVersion: apps/v1, kind: Deployment, want: healthy, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
- {apiVersion: apps/v1, kind: Deployment, want: progressing Stale, status: {observedGeneration: 1, conditions: [Progressing=False/ProgressDeadlineExceeded]}}
- {apiVersion: apps/v1, kind: Deployment, want: progressing Updating, spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
- {apiVersion: apps/v1, kind: Deployment, want: progressing Updating, status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 2}}
- {apiVersion: apps/v1, kind: Deployment, want: unknown Unreadable, status: {replicas: many}}
- {apiVersion: apps/v1, kind: Deployment, want: progressing Surplus, status: {observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2}}

- {apiVersion: example.com/v1, kind: Deployment, want: unknown NoStatus}

- {apiVersion: resource.k8s.io/v1beta2, kind: DeviceTaintRule, want: healthy}
- {apiVersion: resource.k8s.io/v1beta2, kind: DeviceTaintRule, want: progressing PodsPendingEviction, status: {conditions: [EvictionInProgress=True/PodsPendingEviction]}}

- {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, want: healthy, status: {conditions: [Dangling=False/Found]}}
- {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, want: degraded NotFound, status: {conditions: [Dangling=True/NotFound]}}

- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, want: degraded FailedGetResourceMetric, status: {conditions: [AbleToScale=True, ScalingActive=False/FailedGetResourceMetric]}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, want: healthy Got, status: {conditions: [AbleToScale=True/Got, ScalingActive=False/ScalingDisabled]}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, want: healthy Valid, status: {conditions: [AbleToScale=True, ScalingActive=True/Valid]}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, want: unknown NoStatus}

- {apiVersion: networking.k8s.io/v1, kind: Ingress, want: healthy, status: {loadBalancer: {ingress: [{hostname: a}]}}}
- {apiVersion: networking.k8s.io/v1, kind: Ingress, want: progressing NoAddress}

- {apiVersion: batch/v1, kind: Job, want: failed PodFailurePolicy, status: {conditions: [FailureTarget=True/PodFailurePolicy]}, finished: true}
- {apiVersion: batch/v1, kind: Job, want: progressing NotStarted}
- {apiVersion: batch/v1, kind: Job, want: progressing Running, status: {active: 1, failed: 1}}
- {apiVersion: batch/v1, kind: Job, want: progressing Running, status: {active: 4, failed: 2, succeeded: 30}}
- {apiVersion: batch/v1, kind: Job, want: degraded Retrying, status: {failed: 1}}
- {apiVersion: batch/v1, kind: Job, want: degraded Retrying, status: {active: 1, failed: 2}}
- {apiVersion: batch/v1, kind: Job, want: progressing NoPods, status: {startTime: "2024-05-01T12:00:00Z"}}
- {apiVersion: batch/v1, kind: Job, want: progressing Running, status: {startTime: "2024-05-01T12:00:00Z", active: 1}}
- {apiVersion: batch/v1, kind: Job, want: healthy, spec: {suspend: true}, status: {conditions: [Complete=True]}, finished: true}

- {apiVersion: v1, kind: Namespace, want: healthy, status: {phase: Active}}
- {apiVersion: v1, kind: Namespace, want: terminating Terminating, status: {phase: Terminating}}

- {apiVersion: v1, kind: Node, want: degraded DiskPressure, status: {conditions: [Ready=True, DiskPressure=True]}}
- {apiVersion: v1, kind: Node, want: degraded Silent, status: {conditions: [Ready=Unknown/Silent]}}
- {apiVersion: v1, kind: Node, want: healthy Up, status: {conditions: [Ready=True/Up]}}
- {apiVersion: v1, kind: Node, want: suspended Cordoned, spec: {unschedulable: true}, status: {conditions: [Ready=True]}}

- {apiVersion: v1, kind: PersistentVolume, want: failed Failed, status: {phase: Failed}}
- {apiVersion: v1, kind: PersistentVolume, want: healthy Available, status: {phase: Available}}

- {apiVersion: v1, kind: PersistentVolumeClaim, want: failed Lost, status: {phase: Lost}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: healthy, status: {phase: Bound}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: progressing Pending, status: {phase: Pending}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: progressing Resizing, status: {phase: Bound, conditions: [Resizing=True]}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: unknown UnknownPhase, status: {phase: Odd}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: progressing Resizing, spec: {resources: {requests: {storage: 20Gi}}}, status: {phase: Bound, capacity: {storage: 10Gi}}, says: it asks for 20Gi and has 10Gi}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: healthy, spec: {resources: {requests: {storage: 10G}}}, status: {phase: Bound, capacity: {storage: 10Gi}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: progressing FileSystemResizePending, spec: {resources: {requests: {storage: 2Gi}}}, status: {phase: Bound, capacity: {storage: 1Gi}, conditions: [FileSystemResizePending=True]}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: failed Infeasible, spec: {resources: {requests: {storage: 2Gi}}}, status: {phase: Bound, capacity: {storage: 1Gi}, allocatedResourceStatuses: {storage: ControllerResizeInfeasible}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, want: progressing ModifyingVolume, spec: {volumeAttributesClassName: fast}, status: {phase: Bound}}

- {apiVersion: v1, kind: Pod, want: degraded CreateContainerConfigError, status: {phase: Pending, initContainerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]}}
- {apiVersion: v1, kind: Pod, want: degraded Restarted, status: {phase: Running, containerStatuses: [{lastState: {terminated: {exitCode: 137}}}]}}
- {apiVersion: v1, kind: Pod, want: failed Evicted, status: {phase: Failed, reason: Evicted}, finished: true}
- {apiVersion: v1, kind: Pod, want: failed InvalidImageName, status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: InvalidImageName}}}]}}
- {apiVersion: v1, kind: Pod, want: healthy, status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 137}}}]}}
- {apiVersion: v1, kind: Pod, want: healthy, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
- {apiVersion: v1, kind: Pod, want: progressing Running, spec: {restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
- {apiVersion: v1, kind: Pod, want: progressing Running, spec: {restartPolicy: Never}, status: {phase: Running, conditions: [Ready=False], containerStatuses: [{ready: true}, {state: {terminated: {exitCode: 0}}}]}}
- {apiVersion: v1, kind: Pod, want: progressing NotReady, spec: {restartPolicy: Never}, status: {phase: Running, conditions: [Ready=False], containerStatuses: [{ready: false}, {state: {terminated: {exitCode: 0}}}]}}
- {apiVersion: v1, kind: Pod, want: progressing Stale, status: {phase: Running, conditions: [{type: Ready, status: "True"}], observedGeneration: 1}}
- {apiVersion: v1, kind: Pod, want: healthy Completed, status: {phase: Succeeded}, finished: true}
- {apiVersion: v1, kind: Pod, want: terminating Terminating, metadata: {deletionTimestamp: "2024-05-01T12:00:00Z"}, status: {phase: Succeeded}, finished: true}
- {apiVersion: v1, kind: Pod, want: failed OOMKilled, spec: {initContainers: [{name: proxy, restartPolicy: Always}]}, status: {phase: Failed, initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 1}}}], containerStatuses: [{name: main, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}, says: container main, finished: true}
- {apiVersion: v1, kind: Pod, want: progressing NotReady, spec: {restartPolicy: Never, initContainers: [{name: proxy, restartPolicy: Always}]}, status: {phase: Running, conditions: [Ready=False], initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 143}}}], containerStatuses: [{state: {terminated: {exitCode: 0}}}]}}
- {apiVersion: v1, kind: Pod, want: degraded CrashLoopBackOff, spec: {initContainers: [{name: proxy, restartPolicy: Always}]}, status: {phase: Pending, initContainerStatuses: [{name: proxy, state: {waiting: {reason: CrashLoopBackOff}}}], containerStatuses: [{state: {waiting: {reason: PodInitializing}}}]}, says: container proxy}
- {apiVersion: v1, kind: Pod, want: failed Error, status: {phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 143}}}, {name: b, state: {terminated: {exitCode: 2, message: no table}}}]}, says: "container b exited with status 2 (Error): no table", finished: true}
- {apiVersion: v1, kind: Pod, want: failed Error, status: {phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 1, finishedAt: "2024-05-01T12:00:00Z"}}}, {name: b, state: {terminated: {exitCode: 1, finishedAt: "2024-05-01T11:00:00Z"}}}]}, says: container b, finished: true}
- {apiVersion: v1, kind: Pod, want: degraded CrashLoopBackOff, status: {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, message: no password}}}]}, says: no password}
- {apiVersion: v1, kind: Pod, want: failed PreemptionByScheduler, status: {phase: Failed, conditions: [DisruptionTarget=True/PreemptionByScheduler], containerStatuses: [{state: {terminated: {exitCode: 143}}}]}, finished: true}
- {apiVersion: v1, kind: Pod, want: progressing ResizeDeferred, status: {phase: Running, conditions: [Ready=True, PodResizePending=True/Deferred]}}
- {apiVersion: v1, kind: Pod, want: failed ResizeInfeasible, status: {phase: Running, conditions: [Ready=True, PodResizePending=True/Infeasible]}}
- {apiVersion: v1, kind: Pod, want: degraded ResizeError, status: {phase: Running, conditions: [Ready=True, PodResizeInProgress=True/Error]}}
- {apiVersion: v1, kind: Pod, want: progressing ResizeProposed, status: {phase: Running, resize: Proposed, conditions: [Ready=True]}}
- {apiVersion: v1, kind: Pod, want: progressing Resizing, spec: {containers: [{resources: {limits: {memory: 2Gi}}}]}, status: {phase: Running, conditions: [Ready=True], containerStatuses: [{resources: {limits: {memory: 1Gi}}}]}}
- {apiVersion: v1, kind: Pod, want: healthy, spec: {containers: [{resources: {requests: {cpu: 1m, memory: 1024Mi}}}]}, status: {phase: Running, conditions: [Ready=True], containerStatuses: [{resources: {requests: {cpu: 2m, memory: 1Gi}}}]}}

- {apiVersion: certificates.k8s.io/v1beta1, kind: PodCertificateRequest, want: healthy, status: {conditions: [Issued=True]}}
- {apiVersion: certificates.k8s.io/v1beta1, kind: PodCertificateRequest, want: failed Denied, status: {conditions: [Denied=True]}}

- {apiVersion: policy/v1, kind: PodDisruptionBudget, want: degraded SyncFailed, status: {conditions: [DisruptionAllowed=False/SyncFailed]}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, want: progressing Stale}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, want: healthy NoPods, status: {observedGeneration: 2, desiredHealthy: 1}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, want: degraded InsufficientPods, status: {observedGeneration: 2, expectedPods: 2, desiredHealthy: 1}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, want: healthy, status: {observedGeneration: 2, expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}}

- {apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, want: healthy, status: {conditions: [PodGroupScheduled=True]}}
- {apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, want: degraded Unschedulable, status: {conditions: [PodGroupScheduled=False/Unschedulable]}}
- {apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, want: healthy, status: {conditions: [PodGroupInitiallyScheduled=True]}}
- {apiVersion: scheduling.k8s.io/v1alpha3, kind: CompositePodGroup, want: healthy, status: {conditions: [CompositePodGroupInitiallyScheduled=True]}}
- {apiVersion: scheduling.k8s.io/v1alpha3, kind: CompositePodGroup, want: degraded Invalid, status: {conditions: [CompositePodGroupInitiallyScheduled=False/Invalid]}}
- {apiVersion: lifecycle.k8s.io/v1alpha1, kind: Eviction, want: healthy, status: {conditions: [TargetEvicted=True, Failed=False]}}
- {apiVersion: lifecycle.k8s.io/v1alpha1, kind: Eviction, want: failed NoFurtherResponder, status: {conditions: [Failed=True/NoFurtherResponder]}}
- {apiVersion: lifecycle.k8s.io/v1alpha1, kind: EvictionRequest, want: healthy, status: {conditions: [TargetEvicted=True]}}
- {apiVersion: lifecycle.k8s.io/v1alpha1, kind: EvictionRequest, want: progressing Pending, status: {conditions: [TargetEvicted=False/AwaitingEviction]}}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, want: healthy}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, want: healthy, status: {storageHealth: [{name: disk}]}}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, want: degraded StorageUnreachable, status: {storageHealth: [{name: disk, healthConditions: [{status: StorageUnreachable}]}]}}

- {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, want: healthy}

- {apiVersion: apps/v1, kind: ReplicaSet, want: healthy, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}}
- {apiVersion: apps/v1, kind: ReplicaSet, want: progressing Unavailable, status: {observedGeneration: 2}}

- {apiVersion: v1, kind: ReplicationController, want: healthy, status: {observedGeneration: 2, replicas: 1, availableReplicas: 1}}

- {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, want: healthy}

- {apiVersion: resource.k8s.io/v1alpha3, kind: ResourcePoolStatusRequest, want: healthy, status: {conditions: [Complete=True]}}

- {apiVersion: v1, kind: ResourceQuota, want: healthy, status: {used: {pods: "1"}}}

- {apiVersion: v1, kind: Secret, want: healthy, data: 3}

- {apiVersion: v1, kind: Service, want: healthy}
- {apiVersion: v1, kind: Service, want: healthy, spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}
- {apiVersion: v1, kind: Service, want: progressing NoAddress, spec: {type: LoadBalancer}}

- {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, want: healthy}
- {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, want: degraded NotReady, status: {conditions: [Ready=False]}}

- {apiVersion: apps/v1, kind: StatefulSet, want: healthy, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1}}
- {apiVersion: apps/v1, kind: StatefulSet, want: progressing Unavailable, spec: {minReadySeconds: 5}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1}}
- {apiVersion: apps/v1, kind: StatefulSet, want: progressing Updating, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, currentRevision: a, updateRevision: b}}

- {apiVersion: internal.apiserver.k8s.io/v1alpha1, kind: StorageVersion, want: healthy, status: {conditions: [AllEncodingVersionsEqual=True]}}
- {apiVersion: internal.apiserver.k8s.io/v1alpha1, kind: StorageVersion, want: progressing Differ, status: {conditions: [AllEncodingVersionsEqual=False/Differ]}}

- {apiVersion: storagemigration.k8s.io/v1beta1, kind: StorageVersionMigration, want: healthy, status: {conditions: [Running=False, Succeeded=True]}}
- {apiVersion: storagemigration.k8s.io/v1beta1, kind: StorageVersionMigration, want: progressing Running, status: {conditions: [Running=True]}}

- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, want: healthy, status: {observedGeneration: 2}}

- {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, want: healthy, status: {attached: true}}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, want: progressing Attaching}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, want: degraded AttachError, status: {attached: false, attachError: {message: in use}}, says: in use}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, want: terminating Terminating, metadata: {deletionTimestamp: "2024-05-01T12:00:00Z"}, status: {attached: true, detachError: {message: busy}}, says: busy}
- {apiVersion: v1, kind: Pod, want: healthy, spec: {containers: [{resources: {limits: {memory: 1.2Gi}}}]}, status: {phase: Running, conditions: [Ready=True], containerStatuses: [{resources: {limits: {memory: "1288490189"}}}]}}
- {apiVersion: v1, kind: Node, want: degraded, status: {conditions: [Ready=True, ReadonlyFilesystem=True]}}
- {apiVersion: apps/v1, kind: Deployment, want: degraded ReplicaSetCreateError, status: {observedGeneration: 1, conditions: [Progressing=False/ReplicaSetCreateError]}}
