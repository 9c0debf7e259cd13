package engine

import "slices"

// candidates are the limits that apply to a request if their conditions hold.
func (pol *policy) candidates(attrs Attrs) limitSet {
	if attrs.Get(Preflight) == "" {
		return pol.all
	}
	return pol.keyedBy(attrs)
}

func (pol *policy) keyedBy(attrs Attrs) (keyed limitSet) {
	for i, p := range pol.limits {
		if p.limit.missingKey(attrs) == "" {
			keyed |= 1 << i
		}
	}
	return keyed
}

// missingKey names the first attribute of Per that is not given, if there is one.
func (l *Limit) missingKey(attrs Attrs) string {
	i := slices.IndexFunc(l.Per, func(name string) bool { return attrs.Get(name) == "" })
	if i < 0 {
		return ""
	}
	return l.Per[i]
}
