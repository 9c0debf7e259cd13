package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
)

// knownLimits returns the limits to complete from, or none. It spares pressing Tab
// the reading of a database, unless --db is all that names the policies file.
func (a *app) knownLimits(cmd *cobra.Command) (limits []engine.Limit) {
	if a.readEnv(cmd.Flags()) != nil {
		return nil
	}
	onlyDatabase := a.isLocal() && a.db != "" && !a.policiesNamed
	if a.server == "" && !onlyDatabase {
		limits, _ = policy.Load(a.policies) // a bad file has nothing to offer
		return limits
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	quiet := a.looking()
	quiet.Stderr = io.Discard
	limits, _ = quiet.perCall().Limits(ctx) // nor has a limiter that cannot be reached
	return limits
}

// wordsOf gives what a limit adds to NAME k=v...: a NAME, and the pairs that can
// follow it. A pair without a value stands for any.
type wordsOf func(engine.Limit) (name string, pairs engine.Attrs)

func (a *app) completeNamed(cmd *cobra.Command, args []string, typed string, words wordsOf) ([]string, cobra.ShellCompDirective) {
	var names []string
	var pairs engine.Attrs
	for _, l := range a.knownLimits(cmd) {
		name, own := words(l)
		names = append(names, name)
		if len(args) > 0 && name == args[0] {
			pairs = append(pairs, own...)
		}
	}
	if len(args) == 0 {
		return withPrefix(names, typed), cobra.ShellCompDirectiveNoFileComp
	}
	return completePairs(pairs, args, typed)
}

// completePairs offers the names that are not among args yet and, after the equals sign, a name's values.
func completePairs(pairs engine.Attrs, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names, values []string
	for _, pair := range pairs {
		given := func(arg string) bool {
			return strings.HasPrefix(arg, pair.Name+"=") || strings.HasPrefix(arg, pair.Name+"~=")
		}
		if slices.ContainsFunc(args, given) {
			continue
		}
		names = append(names, pair.Name+"=")
		if pair.Value != "" {
			values = append(values, pair.Name+"="+pair.Value)
		}
	}
	if strings.Contains(typed, "=") {
		return withPrefix(values, typed), cobra.ShellCompDirectiveNoFileComp
	}
	return withPrefix(names, typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// withPrefix also leaves out what a terminal would act on, since a tier can have any name.
func withPrefix(words []string, typed string) []string {
	slices.Sort(words)
	return slices.DeleteFunc(slices.Compact(words), func(word string) bool {
		return !strings.HasPrefix(word, typed) || show.Text(word) != word
	})
}

func anyValue(names ...string) (pairs engine.Attrs) {
	for _, name := range names {
		pairs = append(pairs, engine.Attr{Name: name})
	}
	return pairs
}

// completeRequest completes POLICY k=v...
func (a *app) completeRequest(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeNamed(cmd, args, typed, func(l engine.Limit) (string, engine.Attrs) {
		pairs := anyValue(l.Attributes()...)
		for tier := range l.Caps {
			pairs = append(pairs, engine.Attr{Name: l.Tier, Value: tier})
		}
		return l.Policy(), pairs
	})
}

// completeCost offers the named costs of the policy, or of all if the command names none.
func (a *app) completeCost(given *[]string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		limits := a.knownLimits(cmd)
		inPolicy := func(l engine.Limit) bool { return len(args) > 0 && l.Policy() == args[0] }
		policyNamed := slices.ContainsFunc(limits, inPolicy)
		var names []string
		for _, l := range limits {
			isNamed := l.Unit() != engine.CountsCost && l.Unit() != engine.CountsCalls
			if isNamed && (inPolicy(l) || !policyNamed) {
				names = append(names, l.Unit())
			}
		}
		return completePairs(anyValue(names...), *given, typed)
	}
}

// completeKey completes LIMIT k=v...
func (a *app) completeKey(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeNamed(cmd, args, typed, func(l engine.Limit) (string, engine.Attrs) { return l.Name, anyValue(l.Per...) })
}

func (a *app) completeLimit(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeNamed(cmd, args, typed, func(l engine.Limit) (string, engine.Attrs) { return l.Name, nil })
}

func (a *app) completeSet(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.completeNamed(cmd, args, typed, func(l engine.Limit) (string, engine.Attrs) { return l.Name, fieldPairs(l, typed) })
}

func completeAdd(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var l engine.Limit
	fields, _ := engine.ParseAttrs(args[1:]...)
	_ = policy.SetFields(&l, fields) // what is typed so far need not be valid
	return completePairs(fieldPairs(l, typed), args, typed)
}

// fieldPairs lists the limit's fields with their choices and, once a table's name is typed, its members.
func fieldPairs(l engine.Limit, typed string) engine.Attrs {
	pairs := anyValue(policy.FieldNames(l.Kind)...)
	for _, f := range engine.Fields() {
		if l.Kind != "" && !f.UsedBy(l.Kind) {
			continue
		}
		for _, choice := range f.Choices {
			pairs = append(pairs, engine.Attr{Name: f.Name, Value: choice})
		}
		if strings.HasPrefix(typed, f.Name) {
			pairs = append(pairs, anyValue(policy.MemberNames(f, l)...)...)
		}
	}
	return pairs
}
