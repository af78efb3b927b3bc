package why

import (
	"context"
	"sync"
)

// A memo keeps the result for each key, failures too, and works each out once however many ask.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	results map[K]*result[V]
}

type result[V any] struct {
	done  chan struct{}
	value V
	err   error
	// isVoid says that the context of the one who worked on it had ended.
	isVoid bool
}

// get calls work, which must end when ctx does, unless another caller has.
func (m *memo[K, V]) get(ctx context.Context, key K, work func() (V, error)) (none V, _ error) {
	for {
		m.mu.Lock()
		r, isKnown := m.results[key]
		if !isKnown {
			if m.results == nil {
				m.results = map[K]*result[V]{}
			}
			r = &result[V]{done: make(chan struct{})}
			m.results[key] = r
		}
		m.mu.Unlock()

		if !isKnown {
			value, err := work()
			m.mu.Lock()
			if r.value, r.err, r.isVoid = value, err, err != nil && ctx.Err() != nil; r.isVoid {
				delete(m.results, key)
			}
			m.mu.Unlock()
			close(r.done)
			return value, err
		}
		select {
		case <-r.done:
			if !r.isVoid {
				return r.value, r.err
			}
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
}

// peek returns the value for a key if it has been worked out, and otherwise the zero one.
func (m *memo[K, V]) peek(key K) (value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.results[key]; r != nil {
		return r.value
	}
	return value
}
