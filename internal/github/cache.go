package github

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"k8s.io/utils/lru"
)

const entriesInMemory = 4096

// Store keeps values beyond the life of a process. It may lose any value at any time.
type Store interface {
	// Get returns nil if the key is missing or the store cannot be reached.
	Get(ctx context.Context, key string) []byte
	Put(ctx context.Context, key string, value []byte)
}

// cache keeps replies in memory and in the shared store.
//
// After a 304, prpod trusts the cached value as if GitHub had just sent it, yet anyone who may
// publish events may also be able to write to the store. Shared values are therefore encrypted and
// authenticated with a key derived from the GitHub credential. Without a credential, nothing is
// shared.
type cache struct {
	memory *lru.Cache
	shared Store
	secret []byte
	seal   cipher.AEAD
}

func newCache(shared Store, api, credential string) *cache {
	c := &cache{memory: lru.New(entriesInMemory)}
	if shared == nil || credential == "" {
		return c
	}
	c.shared = shared
	c.secret = mac([]byte(credential), "prpod cache 1 names "+api)
	// Neither call can fail with a 32-byte key.
	block, _ := aes.NewCipher(mac([]byte(credential), "prpod cache 1 values "+api))
	c.seal, _ = cipher.NewGCMWithRandomNonce(block)
	return c
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func (c *cache) sharedKey(key string) string {
	return "github." + hex.EncodeToString(mac(c.secret, key)[:16])
}

func (c *cache) get(ctx context.Context, key string, into any) bool {
	if data, ok := c.memory.Get(key); ok {
		return json.Unmarshal(data.([]byte), into) == nil
	}
	if c.shared == nil {
		return false
	}
	data := sealedStore{c}.Get(ctx, key)
	if data == nil {
		return false
	}
	c.memory.Add(key, data)
	return json.Unmarshal(data, into) == nil
}

func (c *cache) put(ctx context.Context, key string, value any) {
	data, err := json.Marshal(value)
	if err != nil {
		return
	}
	c.memory.Add(key, data)
	if c.shared != nil {
		sealedStore{c}.Put(ctx, key, data)
	}
}

// sealedStore is the shared store of a cache that has one.
type sealedStore struct{ *cache }

func (s sealedStore) Get(ctx context.Context, key string) []byte {
	data, err := s.seal.Open(nil, nil, s.shared.Get(ctx, s.sharedKey(key)), []byte(key))
	if err != nil {
		return nil
	}
	return data
}

func (s sealedStore) Put(ctx context.Context, key string, value []byte) {
	s.shared.Put(ctx, s.sharedKey(key), s.seal.Seal(nil, nil, value, []byte(key)))
}
