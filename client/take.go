package client

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/wire"
)

// Take charges the request to all of its policy's limits, or to none. Calls
// that are made at the same time share a round trip, and no timer holds one back.
//
// A request that has to wait for room is sent again on its own, so that it holds
// up no other. If the connection breaks, a request with an ID is sent once more.
func (c *Client) Take(ctx context.Context, req engine.Request) (engine.Decision, error) {
	text, err := wire.AppendRequest(make([]byte, 0, 256), &req)
	if err != nil {
		return engine.Decision{}, err
	}
	result := c.takes.do(takeCall(ctx, &req), text)
	if waiting := result.Decision.WouldWait; waiting != nil {
		if req.OnWait != nil {
			req.OnWait(*waiting)
		}
		result.Decision, result.Err = c.waitForRoom(ctx, &req)
	}
	dropUnaskedRooms(&req, &result.Decision)
	return result.Decision, result.Err
}

func (c *Client) waitForRoom(ctx context.Context, req *engine.Request) (d engine.Decision, err error) {
	began := time.Now()
	if !req.LimitsWait { // whose end an edit can move
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, began.Add(time.Duration(req.Wait)).Add(c.timeout))
		defer cancel()
	}
	send := func() error {
		body, _ := wire.AppendRequest(nil, req) // as Take just did
		return c.exchange(ctx, wire.Take, wire.RoomsQuery, body, func(answer []byte) (err error) {
			d, err = wire.ParseDecision(answer)
			return err
		})
	}
	first := send()
	if req.ID == "" || !worthRepeating(ctx, first) {
		return d, first
	}
	req.Wait = max(req.Wait-engine.Duration(time.Since(began)), 0)
	err = afterRepeat(first, send())
	return d, err
}

func takeCall(ctx context.Context, req *engine.Request) batchCall {
	return batchCall{ctx: ctx, hasID: req.ID != "", wantsRooms: req.WithRooms}
}

// dropUnaskedRooms is needed because a whole batch gets rooms if one of its calls asks.
func dropUnaskedRooms(req *engine.Request, d *engine.Decision) {
	if !req.WithRooms {
		d.Rooms = nil
	}
}

// Batch takes up to [engine.MaxBatch] requests in order, in one round trip of up to 1 MiB.
// None waits for room.
func (c *Client) Batch(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	if len(reqs) > engine.MaxBatch {
		return nil, engine.ErrBatchTooLong
	}
	b := batch[engine.Result]{body: make([]byte, 0, 96*len(reqs)), calls: make([]batchCall, 0, len(reqs))}
	unsendable := map[int]error{}
	text := make([]byte, 0, 256)
	for i := range reqs {
		var err error
		text, err = wire.AppendRequest(text[:0], &reqs[i])
		if err != nil {
			unsendable[i] = err
			continue
		}
		b.add(takeCall(context.Background(), &reqs[i]), text)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	results, err := c.takes.deliver(ctx, &b)
	if err != nil {
		return nil, err
	}
	for _, i := range slices.Sorted(maps.Keys(unsendable)) {
		results = slices.Insert(results, i, engine.Result{Err: unsendable[i]})
	}
	for i := range results {
		dropUnaskedRooms(&reqs[i], &results[i].Decision)
	}
	return results, nil
}

// Settle states the real costs of an admitted request, and ends its leases. Like
// takes, calls share round trips, and are sent once more if the connection breaks.
func (c *Client) Settle(ctx context.Context, s engine.Settlement) (engine.Recorded, error) {
	text, err := wire.AppendSettlement(make([]byte, 0, 128), &s)
	if err != nil {
		return engine.Recorded{}, err
	}
	result := c.settlements.do(batchCall{ctx: ctx, hasID: true}, text)
	return result.Recorded, result.Err
}
