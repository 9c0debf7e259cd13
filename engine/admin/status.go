package admin

import "github.com/sluice/sluice/engine"

// Status is a limiter's limits, traffic and health.
type Status struct {
	// Attached is the address of the process that answered, empty when embedded.
	Attached string `json:"attached,omitempty"`
	// ReadOnly is set when the asker may not change anything.
	ReadOnly bool `json:"read_only,omitempty"`
	// Node is set when several nodes share the store. Totals and events
	// are then this node's alone.
	Node string `json:"node,omitempty"`
	// AllNodes is set if Seconds, each limit's Recent and the ranking of denials
	// cover every node of a shared store. Seconds then ends about two seconds ago.
	AllNodes bool `json:"all_nodes,omitempty"`
	// UnservedFor is set with it while none of the nodes that ran is heard from.
	UnservedFor engine.Duration `json:"unserved_for_ms,omitempty"`
	Revision    int64           `json:"revision"`
	// Policies is the path of the policies file.
	Policies string `json:"policies"`
	// PoliciesReadOnly is set if the file cannot be written, which leaves trials and overrides.
	PoliciesReadOnly bool `json:"policies_read_only,omitempty"`
	// PoliciesError says why the file's present content is not in force.
	PoliciesError  string      `json:"policies_error,omitempty"`
	ReloadFailures int64       `json:"reload_failures"`
	Store          StoreHealth `json:"store"`
	// Record is nil for a limiter that runs in memory.
	Record *RecordHealth   `json:"record,omitempty"`
	Memory Memory          `json:"memory"`
	Uptime engine.Duration `json:"uptime_ms"`
	Limits []LimitStatus   `json:"limits"`
	Trials []Trial         `json:"trials,omitempty"`
	// Listeners are the ports of the server that answered, if it is one.
	Listeners []Listener `json:"listeners,omitempty"`
	// Alerts is nil unless that server has a webhook.
	Alerts *AlertHealth `json:"alerts,omitempty"`
	// Takeover is nil unless that server has been part of one.
	Takeover *Takeover `json:"takeover,omitempty"`
	// IDs is the number of remembered request ids.
	IDs int64 `json:"ids"`
	// Total counts decisions since the process started.
	Total Tally `json:"total"`
	// Seconds has one tally for each whole second of the last five minutes, or
	// of the uptime if that is shorter, oldest first.
	Seconds []Tally `json:"seconds"`
}

// Memory tells about how much the keys and ids, or a listener's clients, take in this process.
type Memory struct {
	Used int64 `json:"used_bytes"`
	// Most is zero on a shared store, which has a bound of its own.
	Most int64 `json:"most_bytes,omitempty"`
}

// Listener is the load on one of a server's ports, and the bounds on it.
type Listener struct {
	Name            string `json:"name"`
	Connections     int64  `json:"connections"`
	MostConnections int64  `json:"most_connections"`
	Memory          Memory `json:"memory"`
	// Dropped counts the connections and requests that were closed or refused for lack of room.
	Dropped int64 `json:"dropped"`
	// TurningAway is set if that has happened in the last minute.
	TurningAway bool `json:"turning_away,omitempty"`
	// CredentialsError, on the API's port, says why what a token file or the certificate holds is not in force.
	CredentialsError string `json:"credentials_error,omitempty"`
	// Envoy is set for the port that answers Envoy.
	Envoy *EnvoyTrouble `json:"envoy,omitempty"`
}

// StoreHealth describes where the state is kept.
type StoreHealth struct {
	// Location is a path or a URL without its password, and empty in memory.
	Location string `json:"location,omitempty"`
	Bytes    int64  `json:"bytes"`
	// SyncEvery is zero when each answer waits for its sync.
	SyncEvery engine.Duration `json:"sync_every_ms,omitempty"`
	// SyncP99Micros is over recent commits, and zero before the first.
	SyncP99Micros int64 `json:"sync_p99_us"`
	// Error is set while the store is failing.
	Error string `json:"error,omitempty"`
	// Partial is set if, despite Error, the store may still take an edit or a reset.
	Partial bool `json:"partial,omitempty"`
}

// Tally counts decisions. Shadow counts those a shadow limit would have denied.
type Tally struct {
	Allowed int64 `json:"allowed"`
	Denied  int64 `json:"denied"`
	Shadow  int64 `json:"shadow,omitempty"`
}

// LimitStatus is one limit as it is in force, trials included. Its Overrides
// are left out; [Inspector.Overrides] pages through them.
type LimitStatus struct {
	engine.LimitState
	// Revision is the one that last changed this limit.
	Revision int64 `json:"revision"`
	// Total counts the admitted calls that this limit applied to, and the denials
	// that named it, since the process started. Recent covers the last ten seconds.
	Total  Tally `json:"total"`
	Recent Tally `json:"recent"`
	// Cost is that of this process's calls since it started. It is zero for a limit that counts calls.
	Cost Cost `json:"cost,omitzero"`
	// Waits are those that were last for this limit, and have ended since the process started.
	Waits Waits `json:"waits,omitzero"`
}

// Trial is an edit that reverts unless it is confirmed.
type Trial struct {
	Limit  string          `json:"limit"`
	Fields engine.Attrs    `json:"fields"`
	EndsIn engine.Duration `json:"ends_in_ms"`
	// Paused is set while the policies file has no limit that the trial fits.
	Paused bool `json:"paused,omitempty"`
	Author
}
