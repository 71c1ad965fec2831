package stream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	cacheBucket = "prpod-cache"
	// The cache only saves quota, so a sick NATS may cost a pass this much and no more.
	cacheTimeout = 500 * time.Millisecond
	cacheRest    = 5 * time.Second
)

// Cache is a key-value bucket that may lose anything at any time. It never fails: with NATS
// away it has nothing.
type Cache struct {
	queue *Client

	mu        sync.Mutex
	bucket    jetstream.KeyValue
	restUntil time.Time
}

// Cache opens the bucket when it is first used.
func (q *Client) Cache() *Cache { return &Cache{queue: q} }

// Get returns nil for a key that it does not have.
func (c *Cache) Get(ctx context.Context, key string) (value []byte) {
	c.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) error {
		entry, err := bucket.Get(ctx, key)
		if err == nil {
			value = entry.Value()
		}
		return err
	})
	return value
}

// Put stores a value if it can.
func (c *Cache) Put(ctx context.Context, key string, value []byte) {
	c.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) error {
		_, err := bucket.Put(ctx, key, value)
		return err
	})
}

// Update changes a value that others change too. The old value is nil if there is none.
func (c *Cache) Update(ctx context.Context, key string, change func(old []byte) []byte) (done bool) {
	c.use(ctx, func(ctx context.Context, bucket jetstream.KeyValue) error {
		entry, err := bucket.Get(ctx, key)
		if err == nil {
			_, err = bucket.Update(ctx, key, change(entry.Value()), entry.Revision())
		} else if errors.Is(err, jetstream.ErrKeyNotFound) {
			_, err = bucket.Create(ctx, key, change(nil))
		}
		if done = err == nil; errors.Is(err, jetstream.ErrKeyExists) {
			return nil // another was first, and the caller will be back
		}
		return err
	})
	return done
}

func (c *Cache) use(ctx context.Context, do func(context.Context, jetstream.KeyValue) error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	bucket := c.open(ctx)
	if bucket == nil {
		return
	}
	if err := do(ctx, bucket); err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.rest(err)
	}
}

func (c *Cache) open(ctx context.Context) jetstream.KeyValue {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.queue.conn.IsConnected() || time.Now().Before(c.restUntil) {
		return nil
	}
	if c.bucket != nil {
		return c.bucket
	}
	var err error
	c.bucket, err = c.queue.js.KeyValue(ctx, cacheBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		c.bucket, err = c.queue.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: cacheBucket, TTL: 72 * time.Hour, MaxBytes: 64 << 20, Replicas: c.queue.replicaCount(), Metadata: formatVersion(),
		})
	}
	if err != nil {
		c.rest(err)
	}
	return c.bucket
}

func (c *Cache) rest(cause error) {
	c.queue.log.Debug("doing without the cache for now", "error", cause)
	c.bucket, c.restUntil = nil, time.Now().Add(cacheRest)
}
