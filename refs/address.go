package refs

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	kapis "knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/network"
)

// Address resolves a destination as Knative's resolver does, and tracks its ref
// as [Get] does. The result is the caller's own.
//
// A ref gives the entry of status.addresses that ref.address names, or else the
// first, or else status.address. A core Service gives its cluster DNS name,
// under https if the destination has CA certificates. A relative URI is
// resolved against that address, and the destination's CA certificates and
// audience override the target's. A URI alone must be absolute.
//
// A target that lacks the address gives [ErrNoAddress].
func Address(ctx context.Context, referrer *Referrer, dest duckv1.Destination, opts ...ReadOption) (*duckv1.Addressable, error) {
	absolute := dest.URI != nil && dest.URI.Scheme != ""
	switch {
	case dest.Ref == nil && dest.URI == nil:
		return nil, fmt.Errorf("%w: a destination needs a ref or a uri", ErrInvalidReference)
	case dest.Ref == nil && (!absolute || dest.URI.Host == ""):
		return nil, fmt.Errorf("%w: without a ref, the uri needs a scheme and a host", ErrInvalidReference)
	case dest.Ref == nil:
		return (&duckv1.Addressable{URL: dest.URI, CACerts: dest.CACerts, Audience: dest.Audience}).DeepCopy(), nil
	case absolute:
		return nil, fmt.Errorf("%w: with a ref, the uri must be relative", ErrInvalidReference)
	}
	obj, err := Get[*duckv1.AddressableType](ctx, referrer, FromKReference(*dest.Ref), opts...)
	if err != nil {
		return nil, err
	}
	address, err := addressOf(obj, dest)
	if err != nil {
		return nil, fmt.Errorf("%s %q has %w", obj.GroupVersionKind().GroupKind(), obj.Name, err)
	}
	address.URL = address.URL.ResolveReference(dest.URI)
	return address.DeepCopy(), nil
}

// addressOf returns a value that shares its pointers with obj and dest.
func addressOf(obj *duckv1.AddressableType, dest duckv1.Destination) (duckv1.Addressable, error) {
	hasCerts := ptr.Deref(dest.CACerts, "") != ""
	if obj.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Service") {
		url := kapis.HTTP(network.GetServiceHostname(obj.Name, obj.Namespace))
		if hasCerts {
			url.Scheme = "https"
		}
		return duckv1.Addressable{Name: dest.Ref.Address, URL: url, CACerts: dest.CACerts, Audience: dest.Audience}, nil
	}
	address, err := chooseAddress(obj.Status, ptr.Deref(dest.Ref.Address, ""))
	if err != nil {
		return address, err
	}
	if address.URL == nil || address.URL.Host == "" {
		return address, fmt.Errorf("%w: its address lacks a URL with a host", ErrNoAddress)
	}
	if hasCerts {
		address.CACerts = dest.CACerts
	}
	if ptr.Deref(dest.Audience, "") != "" {
		address.Audience = dest.Audience
	}
	return address, nil
}

func chooseAddress(status duckv1.AddressStatus, name string) (duckv1.Addressable, error) {
	n := slices.IndexFunc(status.Addresses, func(a duckv1.Addressable) bool { return name == "" || ptr.Deref(a.Name, "") == name })
	switch {
	case n >= 0:
		return status.Addresses[n], nil
	case name != "":
		return duckv1.Addressable{}, fmt.Errorf("%w: status.addresses has none named %q", ErrNoAddress, name)
	case status.Address != nil:
		return *status.Address, nil
	}
	return duckv1.Addressable{}, fmt.Errorf("%w: neither status.addresses nor status.address is set", ErrNoAddress)
}
