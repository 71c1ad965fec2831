package fetch

import (
	"context"
	"sync"

	"k8s.io/utils/lru"

	"github.com/prpod/prpod/internal/github"
	"github.com/prpod/prpod/internal/stack"
)

// cachedInMemory holds the files of one stack of the largest size.
const cachedInMemory = stack.MaxBytes + 8<<20

// Cache keeps what has been downloaded and never changes. It may lose any of it at any time.
type Cache struct {
	// shared outlives the process, for a function that wakes from zero.
	shared github.Store

	mu     sync.Mutex
	memory *lru.Cache
	bytes  int
}

// NewCache makes a cache. shared may be nil.
func NewCache(shared github.Store) *Cache {
	c := &Cache{shared: shared}
	c.memory = lru.NewWithEvictionFunc(0, func(_ lru.Key, data any) { c.bytes -= sizeOf(data.([]byte)) })
	return c
}

func sizeOf(data []byte) int { return cap(data) + 256 }

// get returns what is kept under a key, or else downloads and keeps it.
func (c *Cache) get(ctx context.Context, key string, download func() ([]byte, error)) (data []byte, err error) {
	if kept, ok := c.memory.Get(key); ok {
		return kept.([]byte), nil
	}
	if c.shared != nil {
		data = c.shared.Get(ctx, key)
	}
	if data == nil {
		if data, err = download(); err != nil {
			return nil, err
		}
		if c.shared != nil {
			c.shared.Put(ctx, key, data)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memory.Remove(key)
	c.memory.Add(key, data)
	for c.bytes += sizeOf(data); c.bytes > cachedInMemory; {
		c.memory.RemoveOldest()
	}
	return data, nil
}
