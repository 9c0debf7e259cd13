package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

func newStatus(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the limits in force, traffic and health",
		Long: `Show the limits in force, running trials and the health of the store.
Traffic figures come from a running sluice, and count from its start.`,
		Example: "  sluice status\n  sluice status --json | jq '.limits[].name'",
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.printStatus(cmd.Context()) },
	}
}

func (a *app) printStatus(ctx context.Context) error {
	status, err := a.looking().perCall().Status(ctx)
	if err == nil {
		err = a.print(status, func(w io.Writer) { writeStatus(w, status) })
	}
	if err == nil && status.Store.Error != "" {
		return exitTrouble
	}
	return err
}

func writeStatus(w io.Writer, s admin.Status) {
	facts := table{{"policies", fmt.Sprintf("%s, revision %d", s.Policies, s.Revision)}}
	if s.PoliciesReadOnly {
		facts.add("", "read-only: trials and overrides work, and other edits are deployed")
	}
	if s.PoliciesError != "" {
		facts.add("", "NOT APPLIED: "+s.PoliciesError)
	}
	facts.add("store", describeStore(s.Store))
	if s.Store.Error != "" {
		facts.add("", "FAILING: "+s.Store.Error)
	}
	facts = append(facts, recordFacts(s.Record)...)
	facts.add("memory", show.Memory(s.Memory))
	if full := show.FullLimits(s.Limits); full != "" {
		facts.add("", "FULL: "+full)
	}
	if s.Node != "" {
		facts.add("node", s.Node)
	}
	if unserved := show.Unserved(s); unserved != "" {
		facts.add("", "NODES STOPPED: "+unserved)
	}
	running := s.Attached != ""
	if running {
		facts.add("running", fmt.Sprintf("for %s, at %s", show.Wait(s.Uptime), s.Attached))
		facts.add("traffic", fmt.Sprintf("%s allowed, %s denied", show.Count(s.Total.Allowed), show.Count(s.Total.Denied)))
	}
	if s.Takeover != nil {
		facts.add("takeover", show.Takeover(*s.Takeover))
	}
	if s.Alerts != nil {
		facts.add("alerts", show.Alerts(*s.Alerts))
		if s.Alerts.Error != "" {
			facts.add("", "NOT DELIVERED: "+show.AlertFailure(*s.Alerts))
		}
	}
	for _, l := range s.Listeners {
		addListenerFacts(&facts, l)
	}
	for _, l := range s.Limits {
		if l.Waiting+l.Waits.Calls() > 0 {
			facts.add("queue", describeWaiters(l))
		}
	}
	for _, t := range s.Trials {
		facts.add("trial", show.Trial(t))
	}
	facts.write(w)
	fmt.Fprintln(w)

	writeLimitStatuses(w, s.Limits, running)
}

func addListenerFacts(facts *table, l admin.Listener) {
	facts.add(l.Name+" port", show.Listener(l))
	if l.TurningAway {
		facts.add("", "TURNING CLIENTS AWAY: "+show.ListenerRemedy)
	}
	if l.CredentialsError != "" {
		facts.add("", "CREDENTIALS NOT APPLIED: "+l.CredentialsError)
	}
	if l.Envoy == nil {
		return
	}
	for _, u := range l.Envoy.UnknownDomains {
		facts.add("", "UNKNOWN DOMAIN, "+show.Wait(u.Ago)+" ago: "+show.UnknownDomain(u))
	}
	if l.Envoy.Failures > 0 {
		facts.add("", "FAILED: "+show.EnvoyFailures(l.Envoy))
	}
}

func writeLimitStatuses(w io.Writer, statuses []admin.LimitStatus, running bool) {
	limits := newLimitTable("KEYS")
	if running {
		limits = newLimitTable("KEYS", "ALLOWED", "DENIED")
	}
	for _, l := range statuses {
		cells := []string{show.Count(l.Keys) + aside(l.InFlight, "held") + aside(l.Waiting, "waiting") + aside(l.Banned, "banned")}
		if running {
			cells = append(cells, show.Count(l.Total.Allowed), show.Count(l.Total.Denied)+aside(l.Total.Shadow, "shadow"))
		}
		limits.add(l.Limit, l.OverrideCount, cells...)
	}
	limits.write(w)
}

// aside writes " (3 held)", or nothing for none.
func aside(n int64, what string) string {
	if n == 0 {
		return ""
	}
	return " (" + show.Count(n) + " " + what + ")"
}

func describeWaiters(l admin.LimitStatus) string {
	text := l.Name + ": nobody waits"
	if l.Waiting > 0 {
		text = fmt.Sprintf("%s: %s waiting, the first for %s", l.Name, show.Count(l.Waiting), show.Wait(l.LongestWait))
	}
	if l.Waits.Calls() > 0 {
		text += "; " + show.Waits(l.Waits)
	}
	return text
}

func describeStore(h admin.StoreHealth) string {
	text := h.Location
	if h.Bytes > 0 {
		text += ", " + show.Bytes(h.Bytes)
	}
	if h.SyncEvery > 0 {
		text += ", synced every " + h.SyncEvery.String()
	}
	if h.SyncP99Micros > 0 {
		text += fmt.Sprintf(", sync p99 %.1fms", float64(h.SyncP99Micros)/1000)
	}
	return text
}

// recordFacts has none for a record that is nil or empty.
func recordFacts(r *admin.RecordHealth) (facts table) {
	if r == nil || r.Bytes == 0 && !r.Damaged && r.Error == "" {
		return nil
	}
	facts.add("record", show.Record(*r))
	if r.Damaged {
		facts.add("", "DAMAGED: 'sluice log' tells what is lost, and the next write keeps the rest")
	}
	if r.Error != "" {
		facts.add("", "NOT KEPT: "+r.Error)
	}
	return facts
}
