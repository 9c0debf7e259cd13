package db

import (
	"errors"
	"iter"

	"github.com/sluice/sluice/internal/boltfile"
)

const (
	pageSize = boltfile.PageSize
	// wholePages reads each page with all of its overflow.
	wholePages = 1<<63 - 1
)

// collect lists the entries of a tree, which must have no flaw.
func collect(tree iter.Seq2[boltfile.Entry, error]) (entries []boltfile.Entry, _ error) {
	for e, err := range tree {
		if flaw, ok := errors.AsType[*boltfile.Flaw](err); ok {
			return nil, damaged("%v", flaw)
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}
