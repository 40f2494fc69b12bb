package cache_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pgjudge/pgjudge/cache"
)

func newCache(maxBytes int64) *cache.Cache[string] {
	return cache.New(maxBytes, func(value string) int { return len(value) })
}

func has(c *cache.Cache[string], key string) bool {
	_, ok := c.Get(key)
	return ok
}

func Example() {
	lengths := cache.New[int](1<<20, nil)
	for range 2 {
		n, _ := lengths.Do(context.Background(), "key", func(context.Context) (int, error) {
			fmt.Println("computing")
			return 3, nil
		})
		fmt.Println(n)
	}
	// Output:
	// computing
	// 3
	// 3
}

func TestLeastRecentlyUsedGoesFirst(t *testing.T) {
	c, kilobyte := newCache(2500), strings.Repeat("x", 1000)
	c.Add("a", kilobyte)
	c.Add("b", kilobyte)
	c.Add("b", kilobyte)
	has(c, "a")
	c.Add("c", kilobyte)
	c.Add("larger than the cache", kilobyte+kilobyte+kilobyte)
	if !has(c, "a") || has(c, "b") || !has(c, "c") {
		t.Error("want a and c kept, and b evicted")
	}
	if bytes := c.Bytes(); bytes < 2000 || bytes > 2500 || has(c, "larger than the cache") {
		t.Errorf("want only a and c stored, got %d bytes", bytes)
	}
}

func TestGetDoesNotAllocate(t *testing.T) {
	c, key := newCache(1000), strings.Repeat("k", 100)
	c.Add(key, "v")
	if n := testing.AllocsPerRun(10, func() { c.Get(key) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCallersShareOneComputation(t *testing.T) {
	for _, failure := range []error{nil, errors.New("down")} {
		synctest.Test(t, func(t *testing.T) {
			c, finish := newCache(1000), make(chan struct{})
			var runs atomic.Int32
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					value, err := c.Do(t.Context(), "k", func(context.Context) (string, error) {
						runs.Add(1)
						<-finish
						return "v", failure
					})
					if value != "v" || !errors.Is(err, failure) {
						t.Errorf("got %q, %v", value, err)
					}
				})
			}
			synctest.Wait()
			close(finish)
			callers.Wait()
			if runs.Load() != 1 || has(c, "k") != (failure == nil) {
				t.Errorf("with error %v: %d runs, stored: %v", failure, runs.Load(), has(c, "k"))
			}
		})
	}
}

func TestACancelFailsOnlyItsOwnCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, finish := newCache(1000), make(chan struct{})
		call := func() (context.CancelFunc, <-chan error) {
			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error, 1)
			go func() {
				_, err := c.Do(ctx, "k", func(ctx context.Context) (string, error) {
					select {
					case <-finish:
						return "v", nil
					case <-ctx.Done():
						return "", ctx.Err()
					}
				})
				result <- err
			}()
			synctest.Wait()
			return cancel, result
		}
		cancelFirst, first := call()
		cancelWaiter, waiter := call()
		_, patient := call()

		cancelWaiter()
		waiterErr := <-waiter
		cancelFirst()
		if firstErr := <-first; !errors.Is(firstErr, context.Canceled) || !errors.Is(waiterErr, context.Canceled) {
			t.Errorf("the cancelled callers got %v and %v", firstErr, waiterErr)
		}
		close(finish)
		if err := <-patient; err != nil || !has(c, "k") {
			t.Errorf("the patient caller got %v", err)
		}
	})
}

func TestAPanicIsAnError(t *testing.T) {
	c := newCache(1000)
	_, err := c.Do(t.Context(), "k", func(context.Context) (string, error) { panic("boom") })
	if err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
	if value, err := c.Do(t.Context(), "k", func(context.Context) (string, error) { return "v", nil }); value != "v" {
		t.Errorf("afterwards: %q, %v", value, err)
	}
}

func TestWhatIsForgottenDuringAComputationStaysForgotten(t *testing.T) {
	c := newCache(1000)
	value, _ := c.Do(t.Context(), "k", func(context.Context) (string, error) { c.Remove("k"); return "stale", nil })
	if value != "stale" || has(c, "k") {
		t.Errorf("got %q, stored: %v", value, has(c, "k"))
	}
}
