package notify

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/wire/relay"
)

const relayMemory relay.Call[memory, struct{}] = "alerts"

// memory keeps a new process from telling again that a limit has started denying, and from missing the end of a trial.
type memory struct {
	Denying    []subject `json:"denying"`
	LastChange int64     `json:"last_change"`
}

// HandOver tells the notifier of the server that takes over what has been seen so far. This one still posts what it has queued.
func (n *Notifier) HandOver(successor relay.Peer) {
	n.looking.Lock()
	n.mu.Lock()
	m := memory{slices.Collect(maps.Keys(n.denying)), n.lastChange}
	n.mu.Unlock()
	n.looking.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_, _ = relayMemory.Ask(ctx, successor, m, nil) // it may have no webhook
}

// AnswerPredecessor is the other end of HandOver.
func (n *Notifier) AnswerPredecessor(relayed *http.ServeMux) {
	relayMemory.Answer(relayed, func(_ context.Context, m memory, _ relay.OnWait) (none struct{}, _ error) {
		n.looking.Lock()
		defer n.looking.Unlock()
		n.mu.Lock()
		defer n.mu.Unlock()
		n.lastChange = m.LastChange
		for _, about := range m.Denying {
			n.denying[about] = &denials{fresh: true}
		}
		return none, nil
	})
}
