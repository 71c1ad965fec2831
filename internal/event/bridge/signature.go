package bridge

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"strings"
)

// secretsIn returns the text and each of its lines. With two lines, the secret can be changed on
// GitHub while deliveries arrive.
func secretsIn(text string) []string {
	secrets := append(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }), text)
	return slices.Compact(slices.DeleteFunc(secrets, func(line string) bool { return line != text && strings.TrimSpace(line) == "" }))
}

// signatures signs a body with each secret, as it is written. go-github's check would need the whole
// body in memory, and would also accept SHA-1.
type signatures []hash.Hash

func newSignatures(secrets []string) (all signatures) {
	for _, secret := range secrets {
		all = append(all, hmac.New(sha256.New, []byte(secret)))
	}
	return all
}

func (all signatures) Write(data []byte) (int, error) {
	for _, mac := range all {
		mac.Write(data)
	}
	return len(data), nil
}

// match takes the header X-Hub-Signature-256.
func (all signatures) match(header string) bool {
	return slices.ContainsFunc(all, func(mac hash.Hash) bool {
		return hmac.Equal([]byte(header), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
	})
}
