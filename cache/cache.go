package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// entryOverhead is about what the list and the map spend on an entry.
const entryOverhead = 160

// Cache maps strings to values. It is safe for concurrent use. Every call takes
// one lock, so a hot path should keep a small map of its own in front.
type Cache[V any] struct {
	maxBytes int64
	size     func(V) int

	mu      sync.Mutex // guards all below; never held during a computation
	entries *simplelru.LRU[string, entry[V]]
	flights map[string]*flight[V]
	bytes   int64
}

type entry[V any] struct {
	value V
	bytes int64
}

// New returns a cache that holds at most maxBytes. An entry counts as its key,
// what size says of its value, and a fixed overhead. With a nil size, values
// count as nothing.
func New[V any](maxBytes int64, size func(V) int) *Cache[V] {
	c := &Cache[V]{maxBytes: maxBytes, size: size, flights: map[string]*flight[V]{}}
	// The only error is for a length below 1. Bytes are the real bound.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, evicted entry[V]) { c.bytes -= evicted.bytes })
	return c
}

// Get returns the value stored for key. It does not allocate.
func (c *Cache[V]) Get(key string) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.entries.Get(key)
	return found.value, ok
}

// Add stores value under key, evicting the least recently used entries to make
// room. An entry larger than the whole cache is not stored.
func (c *Cache[V]) Add(key string, value V) {
	added := c.weigh(key, value)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.flights, key)
	c.store(key, added)
}

func (c *Cache[V]) weigh(key string, value V) entry[V] {
	bytes := int64(len(key) + entryOverhead)
	if c.size != nil {
		bytes += int64(c.size(value))
	}
	return entry[V]{value, bytes}
}

func (c *Cache[V]) store(key string, added entry[V]) {
	c.entries.Remove(key)
	if added.bytes > c.maxBytes {
		return
	}
	for c.bytes+added.bytes > c.maxBytes {
		c.entries.RemoveOldest()
	}
	c.entries.Add(key, added)
	c.bytes += added.bytes
}

// Remove forgets key. A computation of it that is under way is not stored.
func (c *Cache[V]) Remove(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	delete(c.flights, key)
}

// Bytes returns the size of what is stored, counted as [New] describes.
func (c *Cache[V]) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}
