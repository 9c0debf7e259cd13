package gitproxy

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/wire/relay"
)

// After a takeover, each request of one git operation may reach either process.
// So the new one keeps all credits, and the old one asks it.

const (
	relayAdd relay.Call[movedCredits, struct{}] = "git/add-credits"
	relayUse relay.Call[claim, *movedCredit]    = "git/use-credit"
	// Without an answer in relayTimeout, a request is charged as a new operation.
	relayTimeout = 5 * time.Second
)

// digestSeed is secret, and passes from process to process with the credits.
var digestSeed = func() (seed *atomic.Uint64) {
	seed = new(atomic.Uint64)
	seed.Store(rand.Uint64())
	return seed
}()

func digestOf(text []byte) uint64 { return xxh3.HashSeed(text, digestSeed.Load()) }

type movedCredits struct {
	Seed    uint64         `json:"seed"`
	Credits []*movedCredit `json:"credits"`
}

type movedCredit struct {
	Claim    claim        `json:"claim"`
	Purpose  purpose      `json:"purpose"`
	Class    class        `json:"class"`
	Rounds   int          `json:"rounds,omitzero"`
	FollowUp *movedCredit `json:"follow_up,omitempty"`
	Slots    *heldSlots   `json:"slots,omitempty"`
}

type heldSlots struct {
	Request engine.Request `json:"request"`
	ID      string         `json:"id"`
}

// pack gives a credit up, and leaves its slots for the other process to renew. c may be nil.
func pack(c *credit) *movedCredit {
	if c == nil {
		return nil
	}
	paid := &c.payment
	moved := &movedCredit{Claim: c.claim, Purpose: c.purpose, Class: paid.class, Rounds: paid.rounds, FollowUp: pack(paid.followUp)}
	if paid.slots != nil {
		moved.Slots = &paid.held
		go paid.slots.Abandon() // a renewal may be waiting for the takeover to end
	}
	return moved
}

func (p *Proxy) unpack(moved *movedCredit) *credit {
	if moved == nil {
		return nil
	}
	paid := payment{class: moved.Class, rounds: moved.Rounds, followUp: p.unpack(moved.FollowUp)}
	if held := moved.Slots; held != nil {
		paid.held = *held
		paid.slots = client.Adopt(context.Background(), p.Limiter, held.Request, held.ID, p.holdOptions(held.Request))
	}
	return &credit{claim: moved.Claim, purpose: moved.Purpose, payment: paid}
}

// AnswerPredecessor lets a proxy that this one replaces keep its credits here.
func (p *Proxy) AnswerPredecessor(relayed *http.ServeMux) {
	relayAdd.Answer(relayed, func(_ context.Context, in movedCredits, _ relay.OnWait) (none struct{}, _ error) {
		digestSeed.Store(in.Seed) // the first of these calls comes before any request
		for _, moved := range in.Credits {
			p.addCredit(*p.unpack(moved))
		}
		return none, nil
	})
	relayUse.Answer(relayed, func(_ context.Context, q claim, _ relay.OnWait) (*movedCredit, error) {
		return pack(p.useCredit(q)), nil
	})
}

// MoveCredits gives the credits, and those that are left from now on, to the proxy that replaces this one.
func (p *Proxy) MoveCredits(successor relay.Peer) {
	p.moving.Lock()
	defer p.moving.Unlock()
	p.successor = successor
	p.sendCredits(p.credits.takeAll()...)
}

func (p *Proxy) sendCredits(credits ...*credit) {
	moved := movedCredits{Seed: digestSeed.Load()}
	for _, c := range credits {
		moved.Credits = append(moved.Credits, pack(c))
	}
	askSuccessor(p, relayAdd, moved)
}

func (p *Proxy) addCredit(c credit) {
	p.moving.RLock()
	defer p.moving.RUnlock()
	if p.successor == "" {
		p.credits.add(c)
	} else {
		p.sendCredits(&c)
	}
}

// useCredit may return nil.
func (p *Proxy) useCredit(q claim) *credit {
	p.moving.RLock()
	defer p.moving.RUnlock()
	if p.successor == "" {
		return p.credits.use(q)
	}
	return p.unpack(askSuccessor(p, relayUse, q))
}

func askSuccessor[In, Out any](p *Proxy, call relay.Call[In, Out], in In) Out {
	ctx, cancel := context.WithTimeout(context.Background(), relayTimeout)
	defer cancel()
	out, err := call.Ask(ctx, p.successor, in, nil)
	if err != nil {
		p.Log.Warn("git proxy may charge an operation again", "error", err)
	}
	return out
}
