package policy

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
)

const mostDoubts = 20

// Doubts points out what is valid in some limits, but may not be what was meant.
func Doubts(limits []engine.Limit) (doubts []string) {
	for _, l := range limits {
		for _, doubt := range slices.Concat(fieldsAsAttributes(l), neverApplies(l), uncleanPaths(l), patternsAsValues(l)) {
			doubts = append(doubts, l.Name+": "+doubt)
		}
	}
	if more := len(doubts) - mostDoubts; more > 0 {
		return append(doubts[:mostDoubts], fmt.Sprintf("and %d more", more))
	}
	return doubts
}

// fieldsAsAttributes finds a field that was written below a [...when] or [...unless] header.
func fieldsAsAttributes(l engine.Limit) (doubts []string) {
	for _, f := range fields {
		isCondition := l.When[f.Name] != nil || l.Unless[f.Name] != nil
		commonAttribute := f.Name == "tier" || slices.Contains(l.Per, f.Name)
		if isCondition && !commonAttribute && f.UsedBy(l.Kind) && !f.GivenIn(&l) {
			doubts = append(doubts, f.Name+" is read as an attribute in a condition; if it is the limit's field, move it up, under the limit's own header")
		}
	}
	return doubts
}

func neverApplies(l engine.Limit) (doubts []string) {
	for _, name := range slices.Sorted(maps.Keys(l.When)) {
		if coversAll(l.Unless[name], l.When[name]) {
			doubts = append(doubts, "it may never apply, since unless covers every "+name+" that when asks for")
		}
	}
	return doubts
}

// uncleanPaths finds a pattern such as /login/, which no cleaned path matches.
func uncleanPaths(l engine.Limit) (doubts []string) {
	for _, pattern := range slices.Concat(l.When[access.PathAttr], l.Unless[access.PathAttr]) {
		if clean := access.Path(pattern); strings.HasPrefix(pattern, "/") && clean != pattern {
			doubts = append(doubts, fmt.Sprintf("forward auth and access logs give the path %s as %s; for them, write that", quote(pattern), quote(clean)))
		}
	}
	return doubts
}

// coversAll takes a pattern to cover another if it matches that one's text. It
// gives up on two long lists.
func coversAll(wide, narrow []string) bool {
	const mostPairs = 100_000
	if len(wide)*len(narrow) > mostPairs {
		return false
	}
	for _, text := range narrow {
		covers := func(pattern string) bool {
			matches, err := engine.Attrs{{Value: pattern}}.Matcher()
			return err == nil && matches(engine.Attrs{{Value: text}})
		}
		if !slices.ContainsFunc(wide, covers) {
			return false
		}
	}
	return true
}

func patternsAsValues(l engine.Limit) (doubts []string) {
	for _, o := range l.Overrides {
		for _, attr := range o.Match {
			fix := ""
			if network, err := netip.ParsePrefix(attr.Value); err == nil && network != network.Masked() {
				fix = "for its network, write " + network.Masked().String()
			} else if strings.Contains(attr.Value, "*") {
				fix = "for a pattern, write like in the place of match"
			}
			if fix != "" {
				doubts = append(doubts, fmt.Sprintf("match = { %s = %s } is only for the key with that very text; %s", attr.Name, quote(attr.Value), fix))
			}
		}
	}
	return doubts
}
