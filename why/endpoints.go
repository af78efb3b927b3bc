package why

import (
	"cmp"
	"context"
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"
)

type endpoint struct {
	isReady bool
	// pod has no name unless the endpoint is one.
	pod Ref
}

func (o *object) readEndpoints(slice members) {
	for _, e := range slice.list("endpoints") {
		isReady, isStated := e.at("conditions")["ready"].(bool)
		read := endpoint{isReady: isReady || !isStated}
		if target := e.at("targetRef"); target.text("kind") == pods.Kind {
			read.pod = Ref{Kind: pods.Kind, Namespace: cmp.Or(target.text("namespace"), o.Namespace), Name: target.text("name")}
		}
		o.endpoints = append(o.endpoints, read)
	}
}

// followEndpoints checks a Service that has no selector. To have no endpoint at all
// is not shown to be a fault, since a mesh or DNS may want only its name.
func (k *walk) followEndpoints(ctx context.Context, b *branch) {
	all, err := k.list(ctx, endpointSlices, b.Namespace)
	if err != nil {
		b.notChecked("its endpoints", err)
		return
	}
	var unready []endpoint
	for _, slice := range all {
		if slice.labels[discoveryv1.LabelServiceName] != b.Name {
			continue
		}
		for _, e := range slice.endpoints {
			if e.isReady {
				return
			}
			unready = append(unready, e)
		}
	}
	if len(unready) == 0 {
		b.notes = append(b.notes, "it has no selector and no endpoint, so by itself it leads nowhere")
		return
	}
	b.degrade("NoReadyEndpoints", fmt.Sprintf("0 of %d endpoints are ready", len(unready)))
	seen := map[Ref]bool{} // a pod has an endpoint for each family of addresses
	for _, e := range unready {
		if e.pod.Name == "" || seen[e.pod] {
			continue
		}
		seen[e.pod] = true
		if o, err := k.get(ctx, e.pod); err != nil {
			b.notChecked(e.pod.String(), err)
		} else if o != nil {
			if to := k.descend(ctx, b, o, servedBy); to != nil {
				b.convict(to)
			}
		}
	}
}
