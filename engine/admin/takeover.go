package admin

import "github.com/sluice/sluice/engine"

// Takeover is the last time that a server took another's place, or that one failed to take its.
type Takeover struct {
	Ago  engine.Duration `json:"ago_ms"`
	From Process         `json:"from"`
	To   Process         `json:"to"`
	// Pause is how long calls were held up.
	Pause engine.Duration `json:"pause_ms"`
	// Waiters is the number of requests that were put in line again.
	Waiters int64 `json:"waiters"`
	// Draining is set while the old process still has connections to finish.
	Draining bool `json:"draining,omitempty"`
	// Error says why the old process goes on.
	Error string `json:"error,omitempty"`
}

// Process is a run of sluice serve.
type Process struct {
	PID     int    `json:"pid"`
	Version string `json:"version"`
}
