package cli

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"time"
)

// lastWords is how long a write may take after an interrupt.
const lastWords = 500 * time.Millisecond

// A stream is an output that cannot keep the program from ending. A write to a
// full pipe cannot be cancelled, so after an interrupt it is left behind.
type stream struct {
	ctx     context.Context
	to      io.Writer
	isStuck atomic.Bool
}

func untilInterrupted(ctx context.Context, w io.Writer) *stream { return &stream{ctx: ctx, to: w} }

func (s *stream) Write(data []byte) (int, error) {
	if s.isStuck.Load() {
		return 0, s.ctx.Err()
	}
	var n int
	var err error
	done, own := make(chan struct{}), bytes.Clone(data)
	go func() {
		defer close(done)
		n, err = s.to.Write(own)
	}()
	select {
	case <-done:
		return n, err
	case <-s.ctx.Done():
	}
	select {
	case <-done:
		return n, err
	case <-time.After(lastWords):
		s.isStuck.Store(true)
		return 0, s.ctx.Err()
	}
}
