package tui

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

// explain tells what a call with one key would meet, and why.
type explain struct {
	subject subject
	// call is the subject made whole, for the limits of revision. It is nil at first.
	call     *sampleCall
	revision int64

	answer   engine.Explanation
	findings list[finding]
	leases   *leaseList
	feed     feed
	past     pastCalls
}

// A finding is one limit's verdict, or the reason why it has none.
type finding struct {
	engine.Verdict
	leftOut string
}

func newExplain(s subject) *explain {
	return &explain{subject: s, leases: newLeaseList(), findings: list[finding]{id: func(v finding) string { return v.Limit }}, past: newPastCalls(s.inPast)}
}

// explainKey binds the explanation of a key of l. The subject needs only what is known of the key.
func explainKey(f frame, l admin.LimitStatus, key subject) binding {
	key.Policy = l.Policy()
	key.limit = l.Name
	key.isKey = true
	return keyExplain.does(func() { f.open(newExplain(key)) })
}

func (e *explain) load(f frame) query {
	s := e.subject
	calls := admin.EventQuery{Policy: s.Policy, Match: s.Attrs, Like: s.like}
	e.past.load(f, s)
	var known *sampleCall
	if e.revision == f.status.Revision {
		known = e.call
	}
	return all(e.feed.load(f, calls), func(ctx context.Context, service admin.Service) (func(), error) {
		call := known
		if call == nil {
			takes, err := latestTakes(ctx, service, calls)
			if err != nil {
				return nil, err
			}
			call = new(rulesOf(f.status, s.Policy).planning().sample(s, takes))
		}
		answer, err := service.Peek(ctx, call.Request)
		if err != nil {
			return nil, err
		}
		others, err := otherFindings(ctx, service, f.status, *call)
		return func() {
			e.call = call
			e.revision = f.status.Revision
			e.show(answer, others)
		}, err
	})
}

// latestTakes turns to the record on disk for a key that has been idle. A made-up call will do if that fails.
func latestTakes(ctx context.Context, service admin.Service, q admin.EventQuery) ([]admin.Event, error) {
	page, err := service.Events(ctx, q)
	events := page.Events
	if err == nil && len(events) == 0 {
		older, _ := service.Log(ctx, admin.LogQuery{Policy: q.Policy, Match: q.Match, Like: q.Like, Newest: true})
		events = older.Events
	}
	return slices.DeleteFunc(events, func(e admin.Event) bool { return e.Action != admin.ActionTake }), err
}

func (e *explain) show(answer engine.Explanation, others []finding) {
	e.answer = answer
	findings := findingsOf(answer.Limits)
	for _, l := range answer.LeftOut {
		findings = append(findings, finding{engine.Verdict{Usage: engine.Usage{Limit: l.Limit}}, l.Reason})
	}
	if !e.findings.loaded {
		first := cmp.Or(e.subject.limit, answer.Limit)
		e.findings.at = max(slices.IndexFunc(findings, func(v finding) bool { return v.Limit == first }), 0)
	}
	e.findings.showAll(append(findings, others...))
}

func findingsOf(verdicts []engine.Verdict) (findings []finding) {
	for _, v := range verdicts {
		findings = append(findings, finding{Verdict: v})
	}
	return findings
}

// otherFindings are those of the other policies that count by the same attributes, where those are real.
func otherFindings(ctx context.Context, service admin.Service, s admin.Status, from sampleCall) ([]finding, error) {
	const mostPolicies = 8
	known := without(from.Attrs, from.isInvented)
	var findings []finding
	asked := 0
	for _, policy := range policies(s) {
		rules := rulesOf(s, policy)
		needed := rules.keyAttrs()
		lacking := func(name string) bool { return known.Get(name) == "" }
		if policy == from.Policy || len(needed) == 0 || slices.ContainsFunc(needed, lacking) || asked == mostPolicies {
			continue
		}
		asked++
		call, _ := rules.complete(sampleCall{Request: engine.Request{Policy: policy, Attrs: known}})
		answer, err := service.Peek(ctx, call.Request)
		if err != nil {
			return nil, err
		}
		findings = append(findings, findingsOf(answer.Limits)...)
	}
	return findings, nil
}

func (e *explain) bindings(f frame) []binding {
	toggle := keyPast.does(func() { e.past.toggle(f) })
	if e.past.open {
		return append(e.past.bindings(f), toggle.called("now"))
	}
	bindings := append(e.findings.bindings(f, 1), toggle)
	v, _ := e.findings.selection()
	l, ok := f.limit(v.Limit)
	if !ok {
		return bindings
	}
	peek := newCommand(f, "peek").request(e.call.Request).String()
	bindings = append(bindings, copyBinding(f, peek), keyAsk.does(func() { askForm(f, e.call.Request) }))
	bindings = append(bindings, limitBindings(f, l)...)
	if v.leftOut != "" {
		return bindings
	}
	e.leases.follow(v.Usage)
	if s, found := find(v.Sources, func(s engine.Source) bool { return s.Override != nil && !s.Override.InFile }); found {
		bindings = append(bindings, keyClear.does(func() { clearOverride(f, l.Limit, *s.Override) }).called("clear override"))
	}
	// An override or a reset is for the attributes that are known, whatever the others are.
	known := without(v.Key, e.call.isInvented)
	if len(known) > 0 || len(v.Key) == 0 {
		bindings = append(bindings, keyBindings(f, l, known, v.BannedFor > 0)...)
	}
	return append(bindings, e.leases.bindings(f, v.Usage, leasesExplained)...)
}
