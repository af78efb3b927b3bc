package informerfactory_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"github.com/duckwatch/duckwatch/duck"
	"github.com/duckwatch/duckwatch/informerfactory"
)

// Addressed is a whole duck: it needs no generated code.
type Addressed struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Address struct {
			URL string `json:"url"`
		} `json:"address"`
	} `json:"status"`
}

func ExampleAcquire() {
	ctx := context.Background()
	// In a program, the client comes from watchproxy.NewClient(config).
	factory := informerfactory.New(shopClient(), informerfactory.Options{})
	defer factory.Close()

	lease, err := informerfactory.Acquire[*Addressed](ctx, factory, widgets, informerfactory.Scope{Namespaces: []string{"shop"}})
	if err != nil {
		log.Panic(err)
	}
	defer lease.Release()

	good, err := lease.List("", nil)
	fmt.Println(good[0].Name, good[0].Status.Address.URL)
	fmt.Println(err)
	// Output:
	// front http://front.shop
	// Widget.example.com "broken" in namespace "shop" does not fit informerfactory_test.Addressed: status.address: expected an object, found a string
}

func ExampleLease_Subscribe() {
	ctx := context.Background()
	factory := informerfactory.New(shopClient(), informerfactory.Options{})
	defer factory.Close()
	lease, err := informerfactory.Acquire[*Addressed](ctx, factory, widgets, informerfactory.Scope{})
	if err != nil {
		log.Panic(err)
	}

	subscription, err := lease.Subscribe(func(event informerfactory.Event[*Addressed]) {
		fmt.Println(event.Type, event.Object.Name, "malformed:", duck.IsStandIn(event.Object))
	})
	if err == nil {
		err = subscription.WaitForSync(ctx)
	}
	if err != nil {
		log.Panic(err)
	}
	// Unordered output:
	// ADDED front malformed: false
	// ADDED broken malformed: true
	// ADDED vault malformed: false
}

func ExampleTypedInformerFactory() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	factory := &informerfactory.TypedInformerFactory{
		Client: shopClient(), Type: &duckv1.AddressableType{}, StopChannel: ctx.Done(), Logger: zap.NewNop(),
	}
	_, lister, err := factory.Get(ctx, widgets)
	if err != nil {
		log.Panic(err)
	}
	obj, err := lister.ByNamespace("shop").Get("front")
	fmt.Println(obj.(*duckv1.AddressableType).Status.Address.URL, err)
	// Output: http://front.shop <nil>
}

// silent is a whole fake Notifier.
type silent struct{}

func (silent) HasSynced() bool { return true }
func (silent) Subscribe(func(informerfactory.Event[*Addressed])) (*informerfactory.Subscription, error) {
	return &informerfactory.Subscription{}, nil
}

func ExampleNotifier() {
	var notifier informerfactory.Notifier[*Addressed] = silent{}
	subscription, _ := notifier.Subscribe(func(informerfactory.Event[*Addressed]) {})
	defer subscription.Cancel()
	fmt.Println(subscription.HasSynced())
	// Output: true
}
