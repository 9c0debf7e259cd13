package show

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/engine"
)

// mostListed keeps the tiers or patterns of a limit to a few words.
const mostListed = 4

// Rule sums up a limit's numbers: "1,000 / 1m", "500 / day Asia/Tokyo", "30s", "2 slots" or "off".
func Rule(kind engine.Kind, n engine.Numbers) string {
	return LimitRule(engine.Limit{Kind: kind, Numbers: n})
}

// LimitRule is [Rule] with the limit's unit and tiers: "5 calls / 1m, by plan: pro 60, enterprise 600".
func LimitRule(l engine.Limit) string {
	if len(l.Caps) == 0 || l.Off() {
		return rate(&l)
	}
	return rate(&l) + ", by " + Tiers(l)
}

// RuleInForce is [LimitRule], but does not call a limit off that can still deny by its overrides or by the caps that Envoy sends.
func RuleInForce(l engine.Limit, overrides int64) string {
	switch {
	case l.Off() && slices.Contains(l.Per, engine.SentPer):
		return "as sent"
	case l.Off() && overrides > 0:
		return "by override"
	}
	return LimitRule(l)
}

// rate knows no kind: it joins the fields that [engine.Fields] marks as the rate.
func rate(l *engine.Limit) string {
	switch {
	case l.Off():
		return "off"
	case l.Kind.Leases() && l.Cap > 0:
		return Plural(l.Cap, "slot")
	}
	var parts []string
	for _, f := range engine.Fields() {
		count, isCount := f.In(l).(*int64)
		switch {
		case !f.Rate || !f.UsedBy(l.Kind):
			continue
		case !isCount:
			parts = append(parts, Field(f, l))
		case *count == 0:
			parts = append(parts, "no cap") // and yet not off, since a tier has one
		default:
			parts = append(parts, Amount(*count, Unit(l.Kind, l.Unit())))
		}
	}
	if l.Period != "" {
		parts = append(parts, strings.TrimSpace(string(l.Period)+" "+strings.TrimPrefix(l.Zone, "UTC")))
	}
	rule := strings.Join(parts, " / ")
	if l.Burst != 0 && l.Burst != l.Cap {
		rule += ", burst " + Count(l.Burst)
	}
	return rule
}

// Unit is the word for what a limit counts. It is "" where that goes without
// saying: for the plain cost, and for a kind that can count nothing but calls.
func Unit(kind engine.Kind, unit string) string {
	if unit == (engine.Limit{Kind: kind}).Unit() {
		return ""
	}
	return unit
}

// Amount writes "2,000 tokens" or "1 call", or the number alone if the unit is "".
func Amount(n int64, unit string) string {
	if n == 1 && plainPlural.MatchString(unit) {
		unit = strings.TrimSuffix(unit, "s")
	}
	return strings.TrimSpace(Count(n) + " " + unit)
}

// plainPlural matches a word that is its singular and an s. Users name units, so
// one that may not be, such as "ms", "status" or "queries", stays as they wrote it.
var plainPlural = regexp.MustCompile(`..([^aeiosu]|[^hiosxz]e)s$`)

// Tiers writes "plan: pro 60, enterprise 600", smallest first, or "" if the limit has none.
func Tiers(l engine.Limit) string {
	if len(l.Caps) == 0 {
		return ""
	}
	names := slices.SortedFunc(maps.Keys(l.Caps), func(a, b string) int {
		return cmp.Or(cmp.Compare(l.Caps[a], l.Caps[b]), cmp.Compare(a, b))
	})
	return l.Tier + ": " + few(names, ", ", func(name string) string {
		if l.Caps[name] == 0 {
			return Word(name) + " no cap"
		}
		return Word(name) + " " + Count(l.Caps[name])
	})
}

func few(items []string, separator string, write func(string) string) string {
	var words []string
	for _, item := range items[:min(len(items), mostListed)] {
		words = append(words, write(item))
	}
	if more := len(items) - mostListed; more > 0 {
		words = append(words, Count(int64(more))+" more")
	}
	return strings.Join(words, separator)
}

// Conditions tells when a limit applies, or is "" if it always does:
// "when org is given and path is /api/*; unless client is 10.0.0.0/8; replaces user".
func Conditions(l engine.Limit) string {
	var clauses []string
	if len(l.When) > 0 {
		clauses = append(clauses, "when "+strings.Join(attributeTests(l.When), " and "))
	}
	if len(l.Unless) > 0 {
		clauses = append(clauses, "unless "+strings.Join(attributeTests(l.Unless), ", or "))
	}
	if len(l.Replaces) > 0 {
		clauses = append(clauses, "replaces "+few(l.Replaces, ", ", Text))
	}
	return strings.Join(clauses, "; ")
}

func attributeTests(patterns engine.Patterns) (tests []string) {
	for _, name := range slices.Sorted(maps.Keys(patterns)) {
		if slices.Contains(patterns[name], "*") {
			tests = append(tests, name+" is given")
		} else {
			tests = append(tests, name+" is "+few(patterns[name], " or ", Text))
		}
	}
	return tests
}

// Per names what makes up a limit's keys: "invoice,payer", "client(/24,/56)", or "" for one shared key.
func Per(l engine.Limit) string {
	names := slices.Clone(l.Per)
	for i, name := range names {
		if lengths, byNetwork := l.Prefix[name]; byNetwork {
			names[i] = fmt.Sprintf("%s(/%d,/%d)", name, lengths[0], lengths[1])
		}
	}
	return strings.Join(names, ",")
}

// Ban writes "bans for 15m after 100 strikes in 1m", or "" if there is no ban.
func Ban(b engine.Ban) string {
	switch {
	case b.For == 0:
		return ""
	case b.After <= 1:
		return fmt.Sprintf("bans for %s at the first strike", b.For)
	}
	return fmt.Sprintf("bans for %s after %s in %s", b.For, Plural(b.After, "strike"), cmp.Or(b.Within, b.For))
}

// Used writes "7 of 10" or "2,750 of 20,000 tokens". A key that nothing bounds gets no size.
func Used(u engine.Usage) string {
	unit := Unit(u.Kind, u.Unit)
	if u.Off || u.Exempt {
		return Amount(u.Used, unit)
	}
	return Count(u.Used) + " of " + Amount(u.Size, unit)
}
