// Package login is what the router, the console and the commands share of the login: the signed
// passes that they hand each other, and the cookies and addresses that carry those.
package login

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	minKeyLength = 32
	// format is part of every derived key, so a pass of another format is not valid in this one.
	format = "prpod login 1"
)

// SecretName is the Secret of an installation that holds the key, and the client IDs and secrets.
const SecretName = "prpod-login" //nolint:gosec // it names a Secret

// ErrNoKey means that PRPOD_LOGIN_KEY is not set.
var ErrNoKey = errors.New("the login has no key: set PRPOD_LOGIN_KEY to the output of `openssl rand -hex 32`")

// Keys are the lines of PRPOD_LOGIN_KEY. The first signs, and all are accepted.
type Keys []string

// ParseKeys reads PRPOD_LOGIN_KEY.
func ParseKeys(text string) (Keys, error) {
	var keys Keys
	for number, line := range strings.Split(text, "\n") {
		switch key := strings.TrimSpace(line); {
		case key == "":
		case len(key) < minKeyLength:
			return nil, fmt.Errorf("line %d of PRPOD_LOGIN_KEY has %d bytes, and a key needs %d: set it to the output of `openssl rand -hex 32`", number+1, len(key), minKeyLength)
		default:
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, ErrNoKey
	}
	return keys, nil
}

// Kind is one kind of pass: a JSON Web Token that carries a T. Each kind has a key of its own, so
// that none can stand for another. A pass is signed, and not encrypted.
type Kind[T any] string

type claims[T any] struct {
	jwt.RegisteredClaims
	Value T `json:"v"`
}

func (k Kind[T]) derive(key string) []byte {
	derived, _ := hkdf.Key(sha256.New, []byte(key), nil, format+" "+string(k), sha256.Size) // it fails only for another length
	return derived
}

// Sign makes a pass that is good on one host until a time.
func (k Kind[T]) Sign(keys Keys, host string, until time.Time, value T) string {
	registered := jwt.RegisteredClaims{Audience: jwt.ClaimStrings{host}, ExpiresAt: jwt.NewNumericDate(until)}
	text, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims[T]{registered, value}).SignedString(k.derive(keys[0])) // plain fields always encode
	return text
}

// Open returns what a pass carries. It reports false unless the pass is of this kind, is for this
// host, has not expired, and is signed by one of the keys.
func (k Kind[T]) Open(keys Keys, host, text string) (value T, ok bool) {
	var accepted jwt.VerificationKeySet
	for _, key := range keys {
		accepted.Keys = append(accepted.Keys, k.derive(key))
	}
	var opened claims[T]
	_, err := jwt.ParseWithClaims(text, &opened, func(*jwt.Token) (any, error) { return accepted, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithAudience(host), jwt.WithExpirationRequired(), jwt.WithStrictDecoding())
	if err != nil {
		return value, false
	}
	return opened.Value, true
}
