package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/cli/child"
	"github.com/sluice/sluice/internal/show"
)

func newTake(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "take POLICY [k=v...]",
		Short: "Ask a policy for room, and use it",
		Long: `Charge a request to all of a policy's limits that apply to it, or to none.
The exit code is 0 if it is allowed and 1 if it is denied.`,
		Example: `  sluice take usage agent=billing --cost 25
  sluice take payment invoice=42 payer=ann --id pay-1187    safe to repeat
  sluice take clone client=ci-7 --id job-9 --lease 2m       hold a slot until 'sluice release job-9'
  sluice take usage agent=billing --wait 2m                 wait in line for room
  sluice take llm agent=a7 --cost tokens=2000 --id r1       an estimate, until 'sluice settle r1'`,
		ValidArgsFunction: a.completeRequest,
	}
	flags := a.askingFlags(cmd)
	flags.addID(idUsage)
	flags.addLease(leaseUsage)
	flags.addWait()
	cmd.Flags().StringVar(&flags.req.Note, "note", "", "`TEXT` to show beside the lease")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req, err := flags.read(args)
		if err != nil {
			return err
		}
		d, err := a.take(cmd.Context(), req)
		if err != nil {
			return pointToCostFlag(err)
		}
		return exitIfDenied(d, a.print(d, func(w io.Writer) { writeDecision(w, "", d) }))
	}
	return cmd
}

// take catches the signals that end a wait, since other commands may be waiting in this process.
func (a *app) take(ctx context.Context, req engine.Request) (d engine.Decision, err error) {
	if !req.MayWait() {
		return a.perCall().Take(ctx, req)
	}
	relay := child.NewRelay()
	defer relay.Close()
	outcome, interrupted := relay.Before(ctx, func(ctx context.Context) { d, err = a.waitingLimiter().Take(ctx, req) })
	if interrupted && err != nil {
		outcome.Reraise()
		return d, exitStatus(outcome.Code)
	}
	return d, err
}

func exitIfDenied(d engine.Decision, err error) error {
	if err == nil && !d.Allowed {
		return exitDenied
	}
	return err
}

func writeDecision(w io.Writer, prefix string, d engine.Decision) {
	parts := []string{"allowed"}
	if !d.Allowed {
		parts[0] = "denied by " + describeDenial(d.Denial)
	}
	if d.Replayed {
		parts[0] += " earlier, and not charged again"
	}
	if d.Waited > 0 {
		parts = append(parts, "waited "+show.Wait(d.Waited))
	}
	if d.Remaining.Present {
		parts = append(parts, show.Count(d.Remaining.N)+" remaining")
	}
	if d.ID != "" {
		parts = append(parts, "id "+show.Word(d.ID))
	}
	if d.Lease > 0 {
		parts = append(parts, "lease "+show.Wait(d.Lease))
	}
	fmt.Fprintln(w, prefix+show.Text(strings.Join(parts, "; ")))
	for _, denial := range d.Shadow {
		fmt.Fprintln(w, "shadow: would be denied by", show.Text(describeDenial(denial)))
	}
	writeWarnings(w, describeWarnings(d.Warnings))
}

func describeWarnings(warnings []engine.Warning) (texts []string) {
	for _, w := range warnings {
		texts = append(texts, fmt.Sprintf("%s is at %s of %s", w.Limit, show.Count(w.Used), show.Count(w.Size)))
	}
	return texts
}

func describeDenial(d engine.Denial) string {
	text := fmt.Sprintf("%s (%s)", d.Limit, d.Code)
	if d.Message != "" && d.Message != string(d.Code) {
		text += ": " + d.Message
	}
	if d.RetryAfter == 0 {
		return text + "; waiting will not help"
	}
	return text + "; retry in " + show.Wait(d.RetryAfter)
}
