package client

import (
	"context"
	"io"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/api"
)

func call[In, Out any](ctx context.Context, c *Client, route api.Route[In, Out], in In) (out Out, err error) {
	var body []byte
	if route.In != nil {
		if body, err = api.EncodeRequest(in); err != nil {
			return out, err
		}
	}
	err = c.fetch(ctx, route.Spec, body, &out)
	return out, err
}

func (c *Client) fetch(ctx context.Context, route api.Spec, body []byte, out any) error {
	timeout := c.timeout
	if route.Needs == api.Read || route.Needs == api.Change {
		timeout = max(timeout, operatorTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	decode := func(answer []byte) error { return api.DecodeAnswer(answer, out) }
	first := c.exchange(ctx, route, "", body, decode)
	if !route.Repeatable() || !worthRepeating(ctx, first) {
		return first
	}
	second := c.exchange(ctx, route, "", body, decode)
	if route.Needs == api.Decide {
		return afterRepeat(first, second)
	}
	return second // the first try of a read changed nothing, whatever became of it
}

// Peek gives the verdict of Take and the room as it is now. It never charges.
func (c *Client) Peek(ctx context.Context, req engine.Request) (explanation engine.Explanation, err error) {
	body, err := req.AppendJSON(nil)
	if err == nil {
		err = c.fetch(ctx, api.Peek, body, &explanation)
	}
	return explanation, err
}

// Renew restarts a lease and returns how long it now lasts. [Hold] does that by itself.
func (c *Client) Renew(ctx context.Context, id string) (engine.Duration, error) {
	out, err := call(ctx, c, api.Renew, api.ID{ID: id})
	return out.Lease, err
}

// Release ends a lease and reports whether it was held.
func (c *Client) Release(ctx context.Context, id string) (bool, error) {
	out, err := call(ctx, c, api.Release, api.ID{ID: id})
	return out.Released, err
}

// Status gives the limits, traffic and health.
func (c *Client) Status(ctx context.Context) (engine.Status, error) {
	status, err := call(ctx, c, api.Status, api.None{})
	status.Attached = c.address
	return status, err
}

// Keys lists a page of a limit's live keys.
func (c *Client) Keys(ctx context.Context, q engine.KeyQuery) (engine.KeyPage, error) {
	return call(ctx, c, api.Keys, q)
}

// Overrides lists a page of overrides.
func (c *Client) Overrides(ctx context.Context, q engine.OverrideQuery) (engine.OverridePage, error) {
	return call(ctx, c, api.Overrides, q)
}

// Events reads the record of recent traffic.
func (c *Client) Events(ctx context.Context, q engine.EventQuery) (engine.EventPage, error) {
	return call(ctx, c, api.Events, q)
}

// Denials ranks the keys denied in recent traffic.
func (c *Client) Denials(ctx context.Context, q engine.DenialQuery) (engine.DenialRanking, error) {
	return call(ctx, c, api.Denials, q)
}

// Preview tells what an edit would have done to recent traffic.
func (c *Client) Preview(ctx context.Context, edit engine.Edit) (engine.Preview, error) {
	return call(ctx, c, api.Preview, edit)
}

// History lists changes, newest first.
func (c *Client) History(ctx context.Context, q engine.HistoryQuery) ([]engine.Change, error) {
	return call(ctx, c, api.History, q)
}

// Refund gives back what a request still occupies and reports whether the id was known.
func (c *Client) Refund(ctx context.Context, id string) (bool, error) {
	out, err := call(ctx, c, api.Refund, api.ID{ID: id})
	return out.Refunded, err
}

// Edit changes the limits.
func (c *Client) Edit(ctx context.Context, edit engine.Edit) (engine.Change, error) {
	return call(ctx, c, api.Edit, edit)
}

// Override adds or clears a run-time override.
func (c *Client) Override(ctx context.Context, edit engine.OverrideEdit) (engine.Change, error) {
	return call(ctx, c, api.Override, edit)
}

// Reset forgets the usage of the keys that match.
func (c *Client) Reset(ctx context.Context, reset engine.Reset) (engine.Change, error) {
	return call(ctx, c, api.Reset, reset)
}

// Revoke releases someone else's lease, and says so in the history.
func (c *Client) Revoke(ctx context.Context, revoke engine.Revoke) (engine.Change, error) {
	return call(ctx, c, api.Revoke, revoke)
}

// Undo reverts the newest edit or override that still stands.
func (c *Client) Undo(ctx context.Context, undo engine.Undo) (engine.Change, error) {
	return call(ctx, c, api.Undo, undo)
}

// Confirm writes running trials to the policies file.
func (c *Client) Confirm(ctx context.Context, confirm engine.Confirm) (engine.Change, error) {
	return call(ctx, c, api.Confirm, confirm)
}

// Backup writes a consistent copy of the database. Only ctx limits its time.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	resp, err := c.open(ctx, api.Backup, "", nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(w, resp.Body); err != nil {
		return &brokenCall{"the backup from " + c.address + " broke off: " + err.Error(), err, true}
	}
	return nil
}
