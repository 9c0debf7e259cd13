package engine

import "slices"

// Kind is the way in which a limit counts.
type Kind string

// The kinds of limit.
const (
	Cooldown Kind = "cooldown"
	Window   Kind = "window"
	Ring     Kind = "ring"
	Bucket   Kind = "bucket"
	Slots    Kind = "slots"
)

// kinds is in the order in which a denial names them.
var kinds = []*kindSpec{
	{kind: Cooldown, needsWindow: true},
	{kind: Window, needsCap: true, needsWindow: true},
	{kind: Ring, needsCap: true, needsWindow: true},
	{kind: Bucket, needsCap: true, needsWindow: true, extraFields: []string{"burst"}},
	{kind: Slots, needsCap: true, extraFields: []string{"lease", "retry_after"}},
}

type kindSpec struct {
	kind                  Kind
	needsCap, needsWindow bool
	extraFields           []string
}

func (s *kindSpec) off(n *Numbers) bool {
	return s.needsCap && n.Cap == 0 || s.needsWindow && n.Window == 0
}

// Kinds lists every kind.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i, spec := range kinds {
		all[i] = spec.kind
	}
	return all
}

// Fields names the fields of [Numbers] that the kind uses.
func (k Kind) Fields() []string {
	spec := k.spec()
	if spec == nil {
		return nil
	}
	var fields []string
	if spec.needsCap {
		fields = append(fields, "cap")
	}
	if spec.needsWindow {
		fields = append(fields, "window")
	}
	return slices.Concat(fields, spec.extraFields, []string{"min_cost", "max_cost"})
}

func (k Kind) spec() *kindSpec {
	for _, spec := range kinds {
		if spec.kind == k {
			return spec
		}
	}
	return nil
}
