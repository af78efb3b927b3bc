package cause

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestACauseSurvivesWrappingAndHiding(t *testing.T) {
	widgets := schema.GroupResource{Resource: "widgets"}
	tooLarge := apierrors.NewTimeoutError("too large", 1)
	tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge}}
	for want, err := range map[Cause]error{
		Other:       errors.New("forbidden, by its wording alone"),
		Unreachable: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED},
		NoAnswer:    context.DeadlineExceeded,
		Forbidden:   apierrors.NewForbidden(widgets, "", errors.New("no role")),
		Throttled:   apierrors.NewTooManyRequests("busy", 1),
		WarmingUp:   apierrors.NewTooManyRequests("storage is (re)initializing: conversion webhook failed", 1),
		Webhook:     apierrors.NewInternalError(errors.New("conversion webhook for Widget failed")),
		ServerError: apierrors.NewTimeoutError("etcd", 0),
		Lagging:     tooLarge,
		Expired:     apierrors.NewResourceExpired("too old"),
		NotFound:    apierrors.NewNotFound(widgets, ""),
		Withdrawn:   Withdrawn.Errorf("only v2 is served: %w", apierrors.NewNotFound(widgets, "")),
	} {
		wrapped, hidden := fmt.Errorf("list: %w", err), fmt.Errorf("list: %w", Opaque(err))
		if Of(wrapped) != want || Of(hidden) != want {
			t.Errorf("%v: got %q and, hidden, %q; want %q", err, Of(wrapped), Of(hidden), want)
		}
		if hidden.Error() != wrapped.Error() || apierrors.ReasonForError(hidden) != "" {
			t.Errorf("hidden, %q is %q with the reason %q", wrapped, hidden, apierrors.ReasonForError(hidden))
		}
	}
}
