package fleet

import "context"

// Sweep does now what a running node does every second.
func (s *Store) Sweep(ctx context.Context) error {
	err := s.follow(ctx, asReader)
	s.sweep(ctx)
	return err
}
