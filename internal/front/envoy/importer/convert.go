package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/front/envoy/descriptor"
)

const (
	// mostLimits leaves one of a policy's for the limits that descriptors bring.
	mostLimits    = engine.MaxPolicyLimits - 1
	sentLimitName = "sent-by-envoy"
)

// section is a paragraph of the policies file.
type section struct {
	// rules has several if they are folded into one limit, in the order of its overrides.
	rules []rule
	notes []string
	// limit is nil if the rule needs none, or cannot have one.
	limit *engine.Limit
}

// convert returns a domain's sections, in the order of its rules.
func (im *importer) convert(d *domain) []*section {
	rules := appendRules(nil, rule{}, d.entries)
	var sections []*section
	namer := namer{policy: descriptor.Policy(d.name), taken: map[string]bool{sentLimitName: true}, numbered: map[string]int{}}
	limits := 0
	for _, group := range groupRules(rules) {
		s := newSection(group)
		sections = append(sections, s)
		if s.limit == nil {
			continue
		}
		s.limit.Name = namer.name(group)
		if limits == mostLimits {
			im.leaveOut(s, fmt.Sprintf("a policy has room for %d limits, so split the domain", mostLimits))
		} else if err := s.limit.Validate(); err != nil {
			im.leaveOut(s, err.Error())
		} else {
			limits++
		}
	}
	im.linkReplacements(sections)
	return sections
}

func (im *importer) leaveOut(s *section, why string) {
	s.limit = nil
	for _, r := range s.rules {
		s.notes = append(s.notes, im.lose(r.at, "the rule for %.200s is left out: %s", r, why))
	}
}

// needsLimit is false for a rule that neither counts nor replaces.
func (r rule) needsLimit() bool {
	return r.rate != nil && r.hiddenBy == nil && (r.rate.unit != "" || len(r.rate.replaces) > 0)
}

func newSection(group []rule) *section {
	s := &section{rules: group}
	r := group[0]
	if len(group) > 1 {
		s.fold()
		return s
	}
	s.notes = slices.Clone(r.notes)
	if r.needsLimit() {
		s.limit = new(r.limit())
	}
	switch {
	case r.rate == nil && len(r.children) > 0:
		return s
	case r.hiddenBy != nil:
		s.notes = append(s.notes, fmt.Sprintf("No descriptor gets here, since %s at %s goes first.", r.hiddenBy, r.hiddenBy.at))
	case r.rate == nil || r.rate.unit == "":
		s.notes = append(s.notes, "It is not limited.")
	case r.blocks():
		s.notes = append(s.notes, "A rate of 0 denies everything. Here a cap of 0 is off, so an override blocks.")
	case r.rate.requests == 0:
		s.notes = append(s.notes, "A rate of 0 in shadow mode denies nothing. To enforce it, add an override with block = true.")
	}
	return s
}

func (im *importer) linkReplacements(sections []*section) {
	var limited []*section
	for _, s := range sections {
		if s.limit != nil {
			limited = append(limited, s)
		}
	}
	for _, s := range limited {
		for _, name := range s.rules[0].rate.replaces {
			isNamed := func(other *section) bool { return other.rules[0].rate.name == name }
			if !slices.ContainsFunc(limited, isNamed) {
				s.notes = append(s.notes, fmt.Sprintf("It replaces %.80q, but no rule of that name limits anything.", name))
			}
			for _, other := range limited {
				if isNamed(other) {
					im.replace(s, other, limited)
				}
			}
		}
	}
}

func (im *importer) replace(s, other *section, all []*section) {
	if other.leadsTo(s, all, map[*section]bool{}) {
		s.notes = append(s.notes, im.lose(s.rules[0].at, "this rule no longer replaces the one at %s, since the two replace each other", other.rules[0].at))
	} else if !s.replaces(other) {
		s.limit.Replaces = append(s.limit.Replaces, other.shortName())
	}
}

func (s *section) shortName() string {
	return strings.TrimPrefix(s.limit.Name, s.limit.Policy()+".")
}

func (s *section) replaces(other *section) bool {
	return slices.Contains(s.limit.Replaces, other.shortName())
}

func (s *section) leadsTo(goal *section, all []*section, seen map[*section]bool) bool {
	seen[s] = true
	return s == goal || slices.ContainsFunc(all, func(next *section) bool {
		return !seen[next] && s.replaces(next) && next.leadsTo(goal, all, seen)
	})
}

// namer names the limits of one policy.
type namer struct {
	policy string
	taken  map[string]bool
	// numbered counts the numbers that have been tried after each name.
	numbered map[string]int
}

var notInName = regexp.MustCompile(`[^a-z0-9_]+`)

func (n namer) name(group []rule) string {
	r := group[0]
	words := []string{r.rate.name}
	if r.rate.name == "" || len(group) > 1 {
		words = nil
		for i, l := range r.path {
			varies := slices.ContainsFunc(group, func(other rule) bool { return other.path[i].value != l.value })
			words = append(words, l.words(varies)...)
		}
	}
	base := notInName.ReplaceAllString(strings.ToLower(strings.Join(slices.Compact(words), "-")), "-")
	longest := min(60, 120-len(n.policy))
	base = strings.Trim(base[:min(len(base), longest)], "-")
	if base == "" {
		base = "rule"
	}
	name := base
	for n.taken[name] {
		n.numbered[base]++
		name = fmt.Sprint(base, "-", 1+n.numbered[base])
	}
	n.taken[name] = true
	return n.policy + "." + name
}

func (l level) words(varies bool) []string {
	switch {
	case varies:
		return []string{"by", l.key}
	case l.value == "":
		return []string{"per", l.key}
	case l.value == "/":
		return []string{l.key, "root"}
	case l.key == "generic_key" || l.key == "header_match": // Envoy's own names say nothing
		return []string{l.value}
	}
	return []string{l.key, strings.Trim(l.value, "/*")}
}
