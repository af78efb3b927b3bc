package ctrlruntime_test

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/duckwatch/duckwatch/refs"
	"github.com/duckwatch/duckwatch/refs/ctrlruntime"
)

// A Source holds what is enqueued until its one controller starts it. In a
// program, NewResolver gives the resolver and WatchesRawSource does the starting.
func ExampleSource() {
	resolver := refs.NewResolver(nil, nil, refs.Options{}) // nothing is read here
	defer resolver.Close()
	source := ctrlruntime.NewSource(resolver)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer queue.ShutDown()

	source.Enqueue(types.NamespacedName{Namespace: "team", Name: "early"})
	fmt.Println(source.Start(context.Background(), queue))
	source.Enqueue(types.NamespacedName{Namespace: "team", Name: "late"})
	for queue.Len() > 0 {
		request, _ := queue.Get()
		fmt.Println(request)
	}
	fmt.Println(source.Start(context.Background(), queue))
	// Output:
	// <nil>
	// team/early
	// team/late
	// this Source already feeds a controller; give each its own
}
