// Package shortid makes up the ids of requests that come without one.
package shortid

import (
	"crypto/rand"
	"encoding/base32"
)

var lowerCase = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// New returns 80 random bits as 16 lower-case letters and digits, which an operator can read and type.
func New() string {
	var bits [10]byte
	var text [16]byte
	_, _ = rand.Read(bits[:]) // it never fails
	lowerCase.Encode(text[:], bits[:])
	return string(text[:])
}
