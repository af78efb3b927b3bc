package cluster

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// NodeName names the one Node of a Server with controllers.
const NodeName = "node-1"

const releasedAnnotation = "test.duckwatch/released"

// Release lets the containers of a Pod that have [ImageHeld] start.
func (s *Server) Release(t testing.TB, namespace, pod string) {
	t.Helper()
	patch := []byte(`{"metadata": {"annotations": {"` + releasedAnnotation + `": "true"}}}`)
	_, err := s.client.CoreV1().Pods(namespace).Patch(context.Background(), pod, types.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
}

// A kubelet stands in for the Node: it writes each Pod's status, completes its
// deletion, and provisions volumes.
type kubelet struct {
	client kubernetes.Interface
	// schedules has it bind Pods too, for want of a scheduler.
	schedules bool
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

func startKubelet(ctx context.Context, client kubernetes.Interface, schedules bool) (*kubelet, error) {
	if err := createNode(ctx, client); err != nil {
		return nil, err
	}
	k := &kubelet{client: client, schedules: schedules}
	ctx, k.cancel = context.WithCancel(context.WithoutCancel(ctx))
	reconcile(ctx, k, "pods", &corev1.Pod{}, k.advance)
	if !schedules {
		reconcile(ctx, k, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, k.provision)
	}
	return k, nil
}

// reconcile gives step a copy of each object of a core resource that changes, and again if it fails.
func reconcile[T runtime.Object](ctx context.Context, k *kubelet, plural string, example T, step func(context.Context, T) error) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, time.Second))
	context.AfterFunc(ctx, queue.ShutDown)
	enqueue := func(obj any) { queue.Add(cache.MetaObjectToName(obj.(metav1.Object)).String()) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.client.CoreV1().RESTClient(), plural, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }},
	})
	k.running.Go(func() { informer.RunWithContext(ctx) })
	k.running.Go(func() {
		for key, stopped := queue.Get(); !stopped; key, stopped = queue.Get() {
			if obj, exists, _ := store.GetByKey(key); exists && step(ctx, obj.(T).DeepCopyObject().(T)) != nil {
				queue.AddRateLimited(key)
			} else {
				queue.Forget(key)
			}
			queue.Done(key)
		}
	})
}

func createNode(ctx context.Context, client kubernetes.Interface) error {
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"), corev1.ResourcePods: resource.MustParse("1000")}
	node, err := client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: NodeName},
		Status: corev1.NodeStatus{Capacity: room, Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastTransitionTime: metav1.Now()},
		}},
	}, metav1.CreateOptions{})
	if err == nil {
		node.Spec.Taints = nil // admission taints a new Node as not ready, which keeps DaemonSets off it
		_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	}
	return err
}

// advance takes one step with a Pod. The event for that step brings the next.
func (k *kubelet) advance(ctx context.Context, pod *corev1.Pod) (err error) {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if pod.Spec.NodeName == "" && !k.schedules {
		return nil
	}
	if pod.Spec.NodeName == "" && isSchedulable(pod) {
		target := corev1.ObjectReference{Kind: "Node", Name: NodeName}
		return pods.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: target}, metav1.CreateOptions{})
	}
	if status := nextStatus(pod); !equality.Semantic.DeepEqual(status, pod.Status) {
		pod.Status = status
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	} else if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace > 0 {
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	}
	return err
}

// stop ends the kubelet, if there is one, and waits for it.
func (k *kubelet) stop() {
	if k != nil {
		k.cancel()
		k.running.Wait()
	}
}
