package engine

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Bounds on a set of limits.
const (
	maxPer          = 8
	maxPolicyLimits = 64
	maxNameBytes    = 128
)

// Defaults of a slots limit.
const (
	DefaultLease      = 10 * Minute
	DefaultRetryAfter = 30 * Second
)

// Numbers are the fields of a limit that an override can replace. Zero means
// not given.
type Numbers struct {
	Cap        int64    `json:"cap,omitempty"`
	Window     Duration `json:"window_ms,omitempty"`
	Burst      int64    `json:"burst,omitempty"`
	Lease      Duration `json:"lease_ms,omitempty"`
	RetryAfter Duration `json:"retry_after_ms,omitempty"`
	MinCost    int64    `json:"min_cost,omitempty"`
	MaxCost    int64    `json:"max_cost,omitempty"`
}

// NumberField gives access by name to one field of a [Numbers].
type NumberField struct {
	// Name is the field's name in the policies file.
	Name       string
	Value      *int64
	IsDuration bool
}

// Fields lists the fields of n. Stored overrides rely on their number and order.
func (n *Numbers) Fields() [7]NumberField {
	return [...]NumberField{
		{"cap", &n.Cap, false},
		{"window", (*int64)(&n.Window), true},
		{"burst", &n.Burst, false},
		{"lease", (*int64)(&n.Lease), true},
		{"retry_after", (*int64)(&n.RetryAfter), true},
		{"min_cost", &n.MinCost, false},
		{"max_cost", &n.MaxCost, false},
	}
}

func (n Numbers) validate(kind Kind) error {
	for _, f := range n.Fields() {
		switch {
		case *f.Value == 0:
		case *f.Value < 0:
			return fieldError(f.Name, "%s cannot be negative", f.Name)
		case !slices.Contains(kind.Fields(), f.Name):
			return fieldError(f.Name, "a %s limit does not use %s; it uses %s", kind, f.Name, strings.Join(kind.Fields(), ", "))
		case f.IsDuration && (Duration(*f.Value) > maxDuration || Duration(*f.Value)%Millisecond != 0):
			return fieldError(f.Name, "%s must be a whole number of milliseconds, up to 100 years", f.Name)
		}
	}
	if n.MaxCost > 0 && n.MinCost > n.MaxCost {
		return fieldError("min_cost", "min_cost %d is above max_cost %d, so no call could pass", n.MinCost, n.MaxCost)
	}
	return nil
}

// Limit is one rule of a policy.
type Limit struct {
	// Name is "policy.limit".
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Per names the attributes that make up a key. None means one shared key.
	Per []string `json:"per"`
	Numbers
	Message string `json:"message,omitempty"`
	// Shadow makes the limit count and report, but deny only blocked keys.
	Shadow bool `json:"shadow,omitempty"`
	// Overrides are those of the policies file. Their Limit, For and By are unused.
	Overrides []Override `json:"overrides,omitempty"`
}

// Policy returns the part of the name before the dot.
func (l Limit) Policy() string {
	policy, _, _ := strings.Cut(l.Name, ".")
	return policy
}

// Off reports whether the limit counts nothing for keys without an override.
func (l Limit) Off() bool {
	spec := l.Kind.spec()
	return spec == nil || spec.off(&l.Numbers)
}

// Names are typed as arguments and shown in terminals and headers, so they
// hold no spaces, dots, equals signs or control characters.
var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_:/@+-]*$`)

// Attribute names may hold dots too, as in http.host.
var validAttrName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_:/@+.-]*$`)

// Validate checks the limit and its overrides. The error's Field names the culprit.
func (l Limit) Validate() error {
	policy, limit, _ := strings.Cut(l.Name, ".")
	if !validName.MatchString(policy) || !validName.MatchString(limit) || len(l.Name) > maxNameBytes {
		return fieldError("name", "%.140q is not a limit name: write policy.limit, in up to %d letters, digits, - and _", l.Name, maxNameBytes)
	}
	if l.Kind.spec() == nil {
		return fieldError("kind", "unknown kind %.40q: use one of %v", l.Kind, Kinds())
	}
	if len(l.Per) > maxPer {
		return fieldError("per", "per lists %d attributes, and at most %d are allowed", len(l.Per), maxPer)
	}
	for i, name := range l.Per {
		if !validAttrName.MatchString(name) || len(name) > maxNameBytes {
			return fieldError("per", "%.140q is not an attribute name: use up to %d letters, digits, - and _", name, maxNameBytes)
		}
		if slices.Contains(l.Per[:i], name) {
			return fieldError("per", "per lists %q twice", name)
		}
	}
	if len(l.Message) > MaxValueBytes {
		return fieldError("message", "message is longer than %d bytes", MaxValueBytes)
	}
	if err := l.validate(l.Kind); err != nil {
		return err
	}
	matches := make(map[string]bool, len(l.Overrides))
	for _, o := range l.Overrides {
		if err := o.Validate(l); err != nil {
			return err
		}
		match := sortedByName(o.Match).String()
		if matches[match] {
			return fieldError("match", "two overrides match {%s}: merge them", match)
		}
		matches[match] = true
	}
	return nil
}

// ValidateLimits checks each limit, and that they make a valid set together.
func ValidateLimits(limits []Limit) error {
	names, policySize := map[string]bool{}, map[string]int{}
	for _, l := range limits {
		if err := l.Validate(); err != nil {
			e := AsError(err)
			return fieldError(e.Field, "limit %s: %s", quoteUnlessPlain(l.Name), e.Message)
		}
		if names[l.Name] {
			return fieldError("name", "two limits are named %s", l.Name)
		}
		names[l.Name] = true
		if policySize[l.Policy()]++; policySize[l.Policy()] > maxPolicyLimits {
			return fieldError("name", "policy %s has more than %d limits", l.Policy(), maxPolicyLimits)
		}
	}
	return nil
}

// Override gives other numbers, a block or an exemption to the keys that match.
type Override struct {
	Limit string `json:"limit,omitempty"`
	// Match is any subset of the limit's Per.
	Match Attrs `json:"match"`
	Numbers
	Block  bool `json:"block,omitempty"`
	Exempt bool `json:"exempt,omitempty"`
	// For is how much longer the override lasts. Zero is permanent.
	For    Duration `json:"for_ms,omitempty"`
	Reason string   `json:"reason,omitempty"`
	By     string   `json:"by,omitempty"`
	// InFile marks, on reading back, an override from the policies file.
	InFile bool `json:"in_file,omitempty"`
}

// Validate checks that o makes sense for the limit.
func (o Override) Validate(l Limit) error {
	if err := l.validateMatch(o.Match); err != nil {
		return err
	}
	numbered := o.Numbers != Numbers{}
	switch {
	case o.Exempt && o.Block:
		return fieldError("exempt", "an override cannot both block and exempt")
	case o.Exempt && numbered:
		return fieldError("exempt", "an exempt key is not counted, so it cannot have numbers too")
	case !o.Exempt && !o.Block && !numbered:
		return fieldError("match", "the override changes nothing: give it numbers, a block or an exemption")
	case o.For < 0 || o.For > maxDuration:
		return fieldError("for", "an override can last up to 100 years")
	case len(o.Reason) > MaxValueBytes:
		return fieldError("reason", "reason is longer than %d bytes", MaxValueBytes)
	}
	return o.validate(l.Kind)
}

func (l Limit) validateMatch(match Attrs) error {
	for i, attr := range match {
		_, twice := match[:i].lookup(attr.Name)
		switch {
		case !slices.Contains(l.Per, attr.Name):
			return fieldError("match", "%s has no attribute %.140q: it is per [%s]", l.Name, attr.Name, strings.Join(l.Per, ", "))
		case twice:
			return fieldError("match", "attribute %q is given twice", attr.Name)
		case attr.Value == "":
			return fieldError("match", "attribute %q is empty", attr.Name)
		case len(attr.Value) > MaxValueBytes:
			return fieldError("match", "attribute %q is longer than %d bytes", attr.Name, MaxValueBytes)
		}
	}
	return nil
}

func sortedByName(attrs Attrs) Attrs {
	return slices.SortedFunc(slices.Values(attrs), func(a, b Attr) int { return cmp.Compare(a.Name, b.Name) })
}
