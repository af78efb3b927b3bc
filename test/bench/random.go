package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type random struct{ *rand.Rand }

func seeded(seed int) random { return random{rand.New(rand.NewPCG(uint64(seed), 0))} }

func (r random) word(length int) string {
	b := make([]byte, length)
	for i := range b {
		b[i] = 'a' + byte(r.IntN(26))
	}
	return string(b)
}

func (r random) words(count, length int) map[string]string {
	m := map[string]string{}
	for range count {
		m[r.word(16)] = r.word(length)
	}
	return m
}

func (r random) uid() string {
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<16), r.IntN(1<<16), r.Uint64()>>16)
}

func (r random) version() string { return fmt.Sprintf("v%d.%d.%d", r.IntN(4), r.IntN(50), r.IntN(10)) }

// moment is some second of a month.
func (r random) moment() metav1.Time {
	return metav1.NewTime(time.Date(2026, 1, 1, 0, 0, r.IntN(30*24*3600), 0, time.UTC))
}
