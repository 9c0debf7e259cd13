package envoy

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
)

const (
	mostUnknown      = 16
	mostDomainBytes  = 128
	mostFailureBytes = 512
	warnEvery        = 10 * time.Second
)

// Trouble keeps a bounded account of unknown domains and failed calls.
type Trouble struct {
	clock                    engine.Clock
	log                      *slog.Logger
	warnUnknown, warnFailure rate.Sometimes
	// hasUnknown spares ordinary calls the lock.
	hasUnknown atomic.Bool

	mu sync.Mutex
	// unknown has the latest first.
	unknown                []unknownDomain
	unknownCalls, failures int64
	lastFailure            string
	failedAt               engine.Time
}

type unknownDomain struct {
	admin.UnknownDomain
	at engine.Time
}

// NewTrouble returns an empty account, which also warns in the log.
func NewTrouble(clock engine.Clock, log *slog.Logger) *Trouble {
	return &Trouble{clock: clock, log: log, warnUnknown: rate.Sometimes{Interval: warnEvery}, warnFailure: rate.Sometimes{Interval: warnEvery}}
}

func cut(text string, bytes int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), bytes)], ""))
}

// remove returns what was known of a policy's domain.
func (t *Trouble) remove(policy string) (removed unknownDomain) {
	if i := slices.IndexFunc(t.unknown, func(u unknownDomain) bool { return u.Policy == policy }); i >= 0 {
		removed = t.unknown[i]
		t.unknown = slices.Delete(t.unknown, i, i+1)
	}
	return removed
}

func (t *Trouble) noteUnknown(domain, policy string) {
	domain = cut(domain, mostDomainBytes)
	t.mu.Lock()
	calls := t.remove(policy).Calls + 1
	latest := unknownDomain{admin.UnknownDomain{Domain: domain, Policy: policy, Calls: calls}, t.clock.Now()}
	t.unknown = slices.Insert(t.unknown[:min(len(t.unknown), mostUnknown-1)], 0, latest)
	t.unknownCalls++
	t.hasUnknown.Store(true)
	t.mu.Unlock()
	t.warnUnknown.Do(func() {
		t.log.Warn("Envoy's calls for a domain without a policy are let through", "domain", domain, "policy", policy)
	})
}

// noteKnown forgets a domain once it has a policy.
func (t *Trouble) noteKnown(policy string) {
	if !t.hasUnknown.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(policy)
	t.hasUnknown.Store(len(t.unknown) > 0)
}

// NoteFailure counts a call that failed, or a connection on which none can succeed.
func (t *Trouble) NoteFailure(err error) {
	message := cut(err.Error(), mostFailureBytes)
	t.mu.Lock()
	t.failures++
	t.lastFailure, t.failedAt = message, t.clock.Now()
	t.mu.Unlock()
	t.warnFailure.Do(func() { t.log.Warn("a call from Envoy failed", "error", message) })
}

// Describe tells an operator.
func (t *Trouble) Describe() *admin.EnvoyTrouble {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	out := &admin.EnvoyTrouble{UnknownCalls: t.unknownCalls, Failures: t.failures, LastFailure: t.lastFailure}
	if t.failures > 0 {
		out.LastFailureAgo = now.Sub(t.failedAt)
	}
	for _, u := range t.unknown {
		u.Ago = now.Sub(u.at)
		out.UnknownDomains = append(out.UnknownDomains, u.UnknownDomain)
	}
	return out
}
