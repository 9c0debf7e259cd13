package engine

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Names are typed as arguments and shown in terminals and headers, so they
// hold no spaces, dots, equals signs or control characters.
var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_:/@+-]*$`)

// Attribute names may hold dots too, as in http.host.
var validAttrName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_:/@+.-]*$`)

func checkAttrName(field, name string) error {
	if !validAttrName.MatchString(name) || len(name) > maxNameBytes {
		return fieldError(field, "%.140q is not an attribute name: use up to %d letters, digits, - and _", name, maxNameBytes)
	}
	return nil
}

// Validate checks the limit and its overrides. The error's Field names the culprit.
func (l Limit) Validate() error {
	policy, limit, _ := strings.Cut(l.Name, ".")
	if !validName.MatchString(policy) || !validName.MatchString(limit) || len(l.Name) > maxNameBytes {
		return fieldError("name", "%.140q is not a limit name: write policy.limit, in up to %d letters, digits, - and _", l.Name, maxNameBytes)
	}
	if l.Kind.spec() == nil {
		return fieldError("kind", "unknown kind %.40q: use one of %v", l.Kind, Kinds())
	}
	for _, check := range []func() error{
		l.validatePer, l.validateFields, l.validateCounting, l.validateTiers, l.validateConditions, l.validateBan, l.validateOverrides,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Limit) validatePer() error {
	if len(l.Per) > maxPer {
		return fieldError("per", "per lists %d attributes, and at most %d are allowed", len(l.Per), maxPer)
	}
	for i, name := range l.Per {
		if err := checkAttrName("per", name); err != nil {
			return err
		}
		if slices.Contains(l.Per[:i], name) {
			return fieldError("per", "per lists %q twice", name)
		}
	}
	for _, name := range sortedKeys(l.Prefix) {
		if !slices.Contains(l.Per, name) {
			return fieldError("prefix", "prefix names %.140q, which is not in per [%s]", name, strings.Join(l.Per, ", "))
		}
		if p := l.Prefix[name]; p[0] < 0 || p[0] > 32 || p[1] < 0 || p[1] > 128 {
			return fieldError("prefix", "the prefix of %s is two lengths, 0 to 32 for IPv4 and 0 to 128 for IPv6, such as [24, 56]", name)
		}
	}
	return nil
}

// validateFields checks each value by its type, and that the kind uses it.
func (l *Limit) validateFields() error {
	for _, f := range fields {
		if err := f.validate(l); err != nil {
			return err
		}
		if !f.UsedBy(l.Kind) && f.GivenIn(l) {
			return f.CheckUsedBy(l.Kind)
		}
	}
	if l.MaxCost > 0 && l.MinCost > l.MaxCost {
		return fieldError("min_cost", "min_cost %d is above max_cost %d, so no call could pass", l.MinCost, l.MaxCost)
	}
	return nil
}

func (f Field) validate(l *Limit) error {
	switch value := f.in(l).(type) {
	case *int64:
		return checkCount(f.Name, f.Name, *value)
	case *Duration:
		return checkDuration(f.Name, f.Name, *value)
	case *string:
		if len(*value) > MaxValueBytes {
			return fieldError(f.Name, "%s is longer than %d bytes", f.Name, MaxValueBytes)
		}
		if value == &l.Zone {
			_, err := loadZone(l.Zone)
			return err
		}
	case *Period:
		if *value != "" && !slices.Contains(periods, *value) {
			return fieldError(f.Name, "unknown period %.40q: use one of %v", *value, periods)
		}
	case *Percent:
		if *value != 0 && (!(*value > 0 && *value <= 100) || value.hundredths() == 0) {
			return fieldError(f.Name, "%s is a share of the cap, from 0.01%% to 100%%", f.Name)
		}
	}
	return nil
}

func checkCount(field, what string, n int64) error {
	if n < 0 {
		return fieldError(field, "%s cannot be negative", what)
	}
	return nil
}

func checkDuration(field, what string, d Duration) error {
	if d > maxDuration || d > 0 && d%Millisecond != 0 {
		return fieldError(field, "%s must be a whole number of milliseconds, up to 100 years", what)
	}
	return checkCount(field, what, int64(d))
}

// CheckUsedBy is [Field.UsedBy] with an error that says what the kind does use.
func (f Field) CheckUsedBy(kind Kind) error {
	if f.UsedBy(kind) {
		return nil
	}
	var used []string
	for _, other := range numberFields {
		if other.UsedBy(kind) {
			used = append(used, other.Name)
		}
	}
	return fieldError(f.Name, "a %s limit does not use %s; it uses %s", kind, f.Name, strings.Join(used, ", "))
}

func (l *Limit) validateCounting() error {
	if l.Counts != "" && (!validName.MatchString(l.Counts) || len(l.Counts) > maxNameBytes) {
		return fieldError("counts", "counts is cost, calls or the name of a cost such as tokens, not %.140q", l.Counts)
	}
	if l.Period == "" && slices.Contains(l.Kind.spec().fields, "period") {
		return fieldError("period", "period is missing: a %s limit needs one of %v", l.Kind, periods)
	}
	return nil
}

func (l *Limit) validateTiers() error {
	switch {
	case l.Tier == "" && len(l.Caps) == 0:
		return nil
	case l.Tier == "":
		return fieldError("caps", "caps needs a tier, the attribute whose values it lists, such as tier = \"plan\"")
	case len(l.Caps) == 0:
		return fieldError("tier", "a tier needs caps, a cap for each value of %.140s, such as caps = { pro = 60 }", l.Tier)
	case len(l.Caps) > maxTiers:
		return fieldError("caps", "caps has %d tiers, and at most %d are allowed: give single keys their caps with overrides", len(l.Caps), maxTiers)
	}
	for _, tier := range sortedKeys(l.Caps) {
		if tier == "" || len(tier) > maxNameBytes || !isSound(tier) {
			return fieldError("caps", "%.140q cannot be a tier, which has 1 to %d bytes of UTF-8; calls without one get cap", tier, maxNameBytes)
		}
		if err := checkCount("caps", "the cap of "+quoteUnlessPlain(tier), l.Caps[tier]); err != nil {
			return err
		}
	}
	return checkAttrName("tier", l.Tier)
}

func (l *Limit) validateConditions() error {
	if err := cmp.Or(l.When.validate("when"), l.Unless.validate("unless")); err != nil {
		return err
	}
	for _, name := range sortedKeys(l.When) {
		ruledOut := map[string]bool{}
		for _, text := range l.Unless[name] {
			ruledOut[text] = true
		}
		if ruledOut["*"] || !slices.ContainsFunc(l.When[name], func(text string) bool { return !ruledOut[text] }) {
			return fieldError("unless", "the limit can never apply, since unless rules out every %s that when asks for", name)
		}
	}
	if len(l.Replaces) >= MaxPolicyLimits {
		return fieldError("replaces", "replaces lists more limits than a policy can have")
	}
	if l.replaces(l.Name) {
		return fieldError("replaces", "a limit cannot replace itself")
	}
	return nil
}

func (p Patterns) validate(field string) error {
	if len(p) > maxConditions {
		return fieldError(field, "%s names %d attributes, and at most %d are allowed", field, len(p), maxConditions)
	}
	for _, name := range sortedKeys(p) {
		if err := checkAttrName(field, name); err != nil {
			return err
		}
		if n := len(p[name]); n == 0 || n > maxPatterns {
			return fieldError(field, "%s.%s has %d patterns, and needs 1 to %d", field, name, n, maxPatterns)
		}
		for _, text := range p[name] {
			if _, err := parsePattern(text); err != nil {
				return fieldError(field, "%s.%s: %v", field, name, err)
			}
		}
	}
	return nil
}

func (l *Limit) validateBan() error {
	b := l.Ban
	if b != (Ban{}) && b.For == 0 {
		return fieldError("ban", "a ban needs its length, such as for = \"15m\"")
	}
	return cmp.Or(checkCount("ban", "ban.after", b.After), checkDuration("ban", "ban.within", b.Within), checkDuration("ban", "ban.for", b.For))
}

func (l *Limit) validateOverrides() error {
	seen := make(map[string]bool, len(l.Overrides))
	for _, o := range l.Overrides {
		if err := o.Validate(*l); err != nil {
			return err
		}
		keys := sortedByName(l.ByNetwork(o.Match).JoinLike(o.Like)).String()
		if seen[keys] {
			return fieldError("match", "two overrides match {%s}: merge them", keys)
		}
		seen[keys] = true
	}
	return nil
}

// ValidateLimits checks each limit, and that they make a valid set together.
// The error's Limit names the culprit, if one limit is.
func ValidateLimits(limits []Limit) error {
	names, policies := map[string]bool{}, map[string][]*Limit{}
	for i := range limits {
		l := &limits[i]
		if err := l.Validate(); err != nil {
			return limitError(l, err)
		}
		if names[l.Name] {
			return fieldError("name", "two limits are named %s", l.Name)
		}
		names[l.Name] = true
		policies[l.Policy()] = append(policies[l.Policy()], l)
		if len(policies[l.Policy()]) > MaxPolicyLimits {
			return fieldError("name", "policy %s has more than %d limits", l.Policy(), MaxPolicyLimits)
		}
	}
	for i := range limits {
		if err := limits[i].validateReplaces(policies[limits[i].Policy()]); err != nil {
			return limitError(&limits[i], err)
		}
	}
	return nil
}

func limitError(l *Limit, err error) error {
	e := AsError(err)
	e.Limit = l.Name
	e.Message = "limit " + quoteUnlessPlain(l.Name) + ": " + e.Message
	return e
}

func (l *Limit) validateReplaces(policy []*Limit) error {
	for _, name := range l.Replaces {
		named := func(other *Limit) bool { return other.Name == name || other.Name == l.Policy()+"."+name }
		if !slices.ContainsFunc(policy, named) {
			return fieldError("replaces", "replaces names %.140q, and policy %s has no such limit", name, l.Policy())
		}
	}
	if circle := l.pathTo(l, policy, map[*Limit]bool{}); circle != nil {
		return fieldError("replaces", "replaces forms a circle: %s replaces %s", l.Name, strings.Join(circle, ", which replaces "))
	}
	return nil
}

// pathTo returns the names that lead from l to a goal, each replaced by the one before, or nil.
func (l *Limit) pathTo(goal *Limit, policy []*Limit, seen map[*Limit]bool) []string {
	for _, next := range policy {
		if seen[next] || !l.replaces(next.Name) {
			continue
		}
		if next == goal {
			return []string{next.Name}
		}
		seen[next] = true
		if rest := next.pathTo(goal, policy, seen); rest != nil {
			return append([]string{next.Name}, rest...)
		}
	}
	return nil
}
