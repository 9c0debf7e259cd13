package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/spell"
	"github.com/sluice/sluice/internal/wire"
)

func newTail(a *app) *cobra.Command {
	var query admin.EventQuery
	cmd := &cobra.Command{
		Use:   "tail [POLICY] [k=v|k~=pattern...]",
		Short: "Print calls as they are made",
		Long: `Print calls as they are made, until Ctrl-C. A reader that cannot keep up
loses lines and is told so on standard error; it never slows the limiter.
What --json writes, 'sluice replay' reads.`,
		Example: `  sluice tail
  sluice tail payment invoice=42 --denied
  sluice tail 'client~=10.0.0.0/8' --alerts
  sluice tail --json > traffic.jsonl`,
		ValidArgsFunction: a.completeRequest,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			query.Policy, query.Match, query.Like, err = nameAndSelection(args)
			if err != nil {
				return err
			}
			if query.Count < 0 || query.Count > engine.MaxPage {
				return invalid("--lines is from 0 to %s", show.Count(engine.MaxPage))
			}
			return a.attachAndTail(cmd.Context(), query)
		},
	}
	cmd.Flags().BoolVar(&query.Denied, "denied", false, "print only denials, shadow ones included")
	cmd.Flags().BoolVar(&query.Alerts, "alerts", false, "print only calls that cross a warn_at or start a ban; with --denied, both")
	cmd.Flags().IntVarP(&query.Count, "lines", "n", 0, "start with the last `N` calls")
	return cmd
}

func (a *app) attachAndTail(ctx context.Context, query admin.EventQuery) error {
	options, err := a.looking().attachOptions()
	if err != nil {
		return err
	}
	if options.Server == "" && attach.IsShared(options.DB) {
		return invalid("tail follows one node: name a node with --server, or see the calls of all with 'sluice log'")
	}
	source := &acrossHolders{notice: a.notice}
	// Holding the database for other commands, if nobody does, brings their calls here.
	options.Standby = true
	options.OnMove = func() { source.moved = true }
	ctx, stop := whileHolding(ctx)
	defer stop()
	ctx, stopToo := untilHangup(ctx)
	defer stopToo()
	releaseOnSuspend()
	limiter, err := attach.Hold(ctx, options)
	if err != nil {
		return err
	}
	source.Inspector = limiter
	err = ignoreClosedPipe(a.tail(ctx, source, query))
	return errors.Join(err, limiter.Close())
}

// acrossHolders reads on when the database changes hands. Each holder numbers
// its calls from one, so a position in the last one's record means nothing.
type acrossHolders struct {
	admin.Inspector
	notice func(format string, args ...any)
	moved  bool
}

func (s *acrossHolders) Events(ctx context.Context, q admin.EventQuery) (admin.EventPage, error) {
	for {
		s.moved = false
		page, err := s.Inspector.Events(ctx, q)
		// Over TCP, only a record that has gone backwards shows a restart.
		if err != nil || q.From == 0 || !s.moved && page.Next >= q.From {
			return page, err
		}
		s.notice("the database changed hands, and calls made just then may be missing here")
		q.From = 1
	}
}

func (a *app) tail(ctx context.Context, limiter admin.Inspector, query admin.EventQuery) error {
	if err := checkPolicyExists(ctx, limiter, query.Policy); err != nil {
		return err
	}
	if isTerminal(a.Stderr) {
		fmt.Fprintln(a.Stderr, "sluice: waiting for calls; Ctrl-C stops")
	}
	out := bufio.NewWriter(a.Stdout)
	return wire.Follow(ctx, limiter, query, func(page admin.EventPage) error {
		if page.Lost > 0 {
			fmt.Fprintf(a.Stderr, "sluice: lost %s, which came faster than they were read\n", show.Plural(int64(page.Lost), "call"))
		}
		for _, event := range page.Events {
			if !a.json {
				writeEvent(out, event, clockLayout)
			} else if err := writeJSON(out, event); err != nil {
				return err
			}
		}
		return out.Flush()
	})
}

// checkPolicyExists keeps a misspelt name from looking like a quiet policy.
func checkPolicyExists(ctx context.Context, limiter admin.Inspector, policy string) error {
	limits, err := limiter.Limits(ctx)
	var policies []string
	for _, limit := range limits {
		policies = append(policies, limit.Policy())
	}
	if err != nil || policy == "" || slices.Contains(policies, policy) {
		return err
	}
	slices.Sort(policies)
	return engine.Errorf(engine.ErrNotFound, "no policy is named %.140q%s", policy, spell.Choices(policy, slices.Compact(policies)))
}
