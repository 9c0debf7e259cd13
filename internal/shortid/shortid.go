// Package shortid makes up the ids of requests that come without one.
package shortid

import (
	"crypto/rand"
	"strings"
)

// New returns 80 random bits as 16 lower-case letters and digits, which an operator can read and type.
func New() string { return strings.ToLower(rand.Text()[:16]) }
