// Package must ends a test at an error that the test is not about.
package must

import (
	"errors"
	"testing"
)

// Get returns the value, or panics with the error.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Do stops the test if there is any error.
func Do(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
