package show

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/engine/admin"
)

// Bytes writes a size such as 1.5 MiB.
func Bytes(n int64) string { return humanize.IBytes(uint64(n)) }

// Memory writes "12 MiB of 3.0 GiB".
func Memory(m admin.Memory) string {
	if m.Most == 0 {
		return Bytes(m.Used)
	}
	return Bytes(m.Used) + " of " + Bytes(m.Most)
}

// FullLimits says which limits are refused new keys or ids, or "" if none is.
func FullLimits(limits []admin.LimitStatus) string {
	var names []string
	for _, l := range limits {
		if l.Full {
			names = append(names, l.Name)
		}
	}
	if names == nil {
		return ""
	}
	return "no room for new keys or ids in " + List(names) + ": reset the keys, shorten the window, or raise --max-memory or --max-keys"
}

// ListenerRemedy is what to do about a port that turns clients away.
const ListenerRemedy = "see the log, and raise --listener-memory (one client gets half) or ulimit -n"

// Listener writes "12 of 450 connections, 1.0 MiB of 256 MiB", and how many were dropped if any were.
func Listener(l admin.Listener) string {
	text := Count(l.Connections) + " of " + Plural(l.MostConnections, "connection") + ", " + Memory(l.Memory)
	if l.Dropped > 0 {
		text += ", " + Count(l.Dropped) + " dropped"
	}
	return text
}

// Alerts writes "12 sent, 3 waiting", and how many events were dropped if any were.
func Alerts(h admin.AlertHealth) string {
	text := Count(h.Sent) + " sent, " + Count(h.Waiting) + " waiting"
	if h.Dropped > 0 {
		text += ", " + Plural(h.Dropped, "event") + " dropped"
	}
	return text
}

// AlertFailure says for how long alerts have not been delivered, and why.
func AlertFailure(h admin.AlertHealth) string {
	return "for " + Seconds(h.FailingFor) + ", " + h.Error
}

// UnknownDomain writes a domain for which Envoy has called, and what would limit it.
func UnknownDomain(u admin.UnknownDomain) string {
	return fmt.Sprintf("%.60q, %s let through: add a limit %s.NAME", u.Domain, Plural(u.Calls, "call"), Text(u.Policy))
}

// EnvoyFailures writes how many of Envoy's calls have failed, and why the last did.
func EnvoyFailures(t *admin.EnvoyTrouble) string {
	return fmt.Sprintf("%s, the last %s ago: %s", Plural(t.Failures, "call"), Wait(t.LastFailureAgo), Text(t.LastFailure))
}

// Unserved is empty unless all nodes of a shared store seem to have stopped.
func Unserved(s admin.Status) string {
	if s.UnservedFor == 0 {
		return ""
	}
	return "No node that keeps the record has been heard from for " + Wait(s.UnservedFor) + ", so calls may be failing unseen."
}
