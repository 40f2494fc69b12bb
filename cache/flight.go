package cache

import (
	"context"
	"errors"
	"fmt"
)

var errUnfinished = errors.New("the computation ended its goroutine")

// flight is a computation under way. Its other fields are set before done closes.
type flight[V any] struct {
	done      chan struct{}
	value     V
	err       error
	abandoned bool // it failed after its caller gave up, which says nothing about the key
}

// Do returns the value stored for key, or computes and stores it.
//
// compute runs on the caller's goroutine, with the caller's ctx, so it may use
// what only the caller owns. Others who ask for the key meanwhile wait, and
// share its value or its error. If it fails because its caller gave up, one of
// them takes over. A panic in compute becomes an error.
func (c *Cache[V]) Do(ctx context.Context, key string, compute func(context.Context) (V, error)) (V, error) {
	for {
		c.mu.Lock()
		if found, ok := c.entries.Get(key); ok {
			c.mu.Unlock()
			return found.value, nil
		}
		f, underWay := c.flights[key]
		if !underWay {
			f = &flight[V]{done: make(chan struct{}), err: errUnfinished}
			c.flights[key] = f
		}
		c.mu.Unlock()

		if !underWay {
			c.fly(ctx, key, f, compute)
			return f.value, f.err
		}
		select {
		case <-f.done:
			if !f.abandoned {
				return f.value, f.err
			}
		case <-ctx.Done():
			var none V
			return none, ctx.Err()
		}
	}
}

func (c *Cache[V]) fly(ctx context.Context, key string, f *flight[V], compute func(context.Context) (V, error)) {
	var result entry[V]
	defer func() {
		if cause := recover(); cause != nil {
			f.err = fmt.Errorf("the computation panicked: %v", cause)
		}
		f.abandoned = f.err != nil && ctx.Err() != nil
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.flights[key] == f {
			delete(c.flights, key)
			if f.err == nil {
				c.store(key, result)
			}
		}
		close(f.done)
	}()
	if f.value, f.err = compute(ctx); f.err == nil {
		result = c.weigh(key, f.value)
	}
}
