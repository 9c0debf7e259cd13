package admin

import "github.com/sluice/sluice/engine"

// NotApplied marks an error, unless that is nil, as one that came before its change could take effect.
func NotApplied(err error) error {
	if err == nil || !MayHaveApplied(err) {
		return err
	}
	marked := engine.AsError(err)
	marked.NotApplied = true
	return notApplied{err, marked}
}

type notApplied struct {
	error
	marked *engine.Error
}

func (e notApplied) Unwrap() []error { return []error{e.marked, e.error} }

// MayHaveApplied reports whether a change that failed with err may have been made all the same.
func MayHaveApplied(err error) bool {
	e := engine.AsError(err)
	return e.Fault == engine.ErrUnavailable && !e.NotApplied
}
