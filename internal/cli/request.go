package cli

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

const (
	idUsage    = "name the request `ID`, so that it can be repeated, settled, released or refunded"
	leaseUsage = "hold slots for `DURATION`, if that is shorter than the limit's lease"
)

// requestFlags make a request out of a command's flags and arguments.
type requestFlags struct {
	cmd   *cobra.Command
	req   engine.Request
	costs *[]string
}

// askingFlags are for a command that asks for room, where the plain cost defaults to 1.
func (a *app) askingFlags(cmd *cobra.Command) *requestFlags {
	const usage = "charge `[NAME=]N` to the limits that count NAME, or else the plain cost (default 1); repeatable"
	return &requestFlags{cmd: cmd, req: engine.Request{Cost: 1}, costs: a.costFlag(cmd, usage)}
}

func (f *requestFlags) addID(usage string) { f.cmd.Flags().StringVar(&f.req.ID, "id", "", usage) }

func (f *requestFlags) addLease(usage string) {
	positiveDurationFlag(f.cmd.Flags(), &f.req.Lease, "lease", usage)
}

func (f *requestFlags) addWait() {
	durationFlag(f.cmd.Flags(), &f.req.Wait, "wait", "without room, wait in line for up to `DURATION`")
}

// read completes the request from POLICY k=v...
func (f *requestFlags) read(args []string) (req engine.Request, err error) {
	req = f.req
	if req.ID == "" && f.cmd.Flags().Changed("id") {
		return req, invalid("--id is empty")
	}
	req.Policy, req.Attrs, err = nameAndPairs("POLICY", args)
	if err != nil {
		return req, err
	}
	// Left in, a pattern would be an attribute that no limit looks at.
	if _, like := req.Attrs.SplitLike(); like != nil {
		return req, invalid("%s is a pattern, and a request has only values: write name=value", show.Selection(nil, like[:1]))
	}
	given, err := parseCosts(*f.costs)
	if err != nil {
		return req, err
	}
	if err := given.putIn(&req); err != nil {
		return req, err
	}
	return req, validText(req.ID, req.Note)
}
