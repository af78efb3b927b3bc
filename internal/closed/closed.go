// Package closed looks at a channel that is only ever closed, and never sent on.
package closed

// Is reports whether c has been closed. It does not wait.
func Is(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
