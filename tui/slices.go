package tui

import (
	"slices"
)

// find returns the first item that passes the test.
func find[T any](items []T, test func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return items[i], true
	}
	return item, false
}

// without returns a copy that lacks the items that pass the test.
func without[S ~[]T, T any](items S, test func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), test)
}

// appendNew leaves out the names that are empty, or there already.
func appendNew(list []string, names ...string) []string {
	for _, name := range names {
		if name != "" && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}
