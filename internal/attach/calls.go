package attach

import (
	"context"
	"io"

	"github.com/sluice/sluice/engine"
)

func (s *session) Take(ctx context.Context, req engine.Request) (engine.Decision, error) {
	return do(ctx, s, engine.Service.Take, req)
}

func (s *session) Batch(ctx context.Context, reqs []engine.Request) ([]engine.Result, error) {
	return do(ctx, s, engine.Service.Batch, reqs)
}

func (s *session) Peek(ctx context.Context, req engine.Request) (engine.Explanation, error) {
	return do(ctx, s, engine.Service.Peek, req)
}

func (s *session) Renew(ctx context.Context, id string) (engine.Duration, error) {
	return do(ctx, s, engine.Service.Renew, id)
}

func (s *session) Release(ctx context.Context, id string) (bool, error) {
	return do(ctx, s, engine.Service.Release, id)
}

func (s *session) Refund(ctx context.Context, id string) (bool, error) {
	return do(ctx, s, engine.Service.Refund, id)
}

func (s *session) Keys(ctx context.Context, q engine.KeyQuery) (engine.KeyPage, error) {
	return do(ctx, s, engine.Service.Keys, q)
}

func (s *session) Overrides(ctx context.Context, q engine.OverrideQuery) (engine.OverridePage, error) {
	return do(ctx, s, engine.Service.Overrides, q)
}

func (s *session) Events(ctx context.Context, q engine.EventQuery) (engine.EventPage, error) {
	return do(ctx, s, engine.Service.Events, q)
}

func (s *session) Denials(ctx context.Context, q engine.DenialQuery) (engine.DenialRanking, error) {
	return do(ctx, s, engine.Service.Denials, q)
}

func (s *session) Preview(ctx context.Context, edit engine.Edit) (engine.Preview, error) {
	return do(ctx, s, engine.Service.Preview, edit)
}

func (s *session) History(ctx context.Context, q engine.HistoryQuery) ([]engine.Change, error) {
	return do(ctx, s, engine.Service.History, q)
}

func (s *session) Edit(ctx context.Context, edit engine.Edit) (engine.Change, error) {
	return do(ctx, s, engine.Service.Edit, edit)
}

func (s *session) Override(ctx context.Context, edit engine.OverrideEdit) (engine.Change, error) {
	return do(ctx, s, engine.Service.Override, edit)
}

func (s *session) Reset(ctx context.Context, reset engine.Reset) (engine.Change, error) {
	return do(ctx, s, engine.Service.Reset, reset)
}

func (s *session) Revoke(ctx context.Context, revoke engine.Revoke) (engine.Change, error) {
	return do(ctx, s, engine.Service.Revoke, revoke)
}

func (s *session) Undo(ctx context.Context, undo engine.Undo) (engine.Change, error) {
	return do(ctx, s, engine.Service.Undo, undo)
}

func (s *session) Confirm(ctx context.Context, confirm engine.Confirm) (engine.Change, error) {
	return do(ctx, s, engine.Service.Confirm, confirm)
}

func (s *session) Status(ctx context.Context) (engine.Status, error) {
	status := func(to engine.Service, ctx context.Context, _ struct{}) (engine.Status, error) { return to.Status(ctx) }
	return do(ctx, s, status, struct{}{})
}

func (s *session) Backup(ctx context.Context, w io.Writer) error {
	backup := func(to engine.Service, ctx context.Context, w io.Writer) (any, error) { return nil, to.Backup(ctx, w) }
	_, err := do(ctx, s, backup, w)
	return err
}
