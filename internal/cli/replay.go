package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/sim/replay"
)

func newReplay(a *app) *cobra.Command {
	f := &replayFlags{Options: replay.Options{Hold: engine.Second}}
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Show what the policies would have done to recorded traffic",
		Long: `Show what the policies would have done to recorded traffic, on a virtual clock.

FILE, or - for standard input, may be gzipped. It holds what 'sluice log --json' or 'sluice tail
--json' writes, any other JSON or CSV, or the default log of nginx, Apache, Caddy, Traefik,
ingress-nginx, Envoy, Istio, HAProxy, IIS or an AWS Application Load Balancer.
No database is changed, and only --overrides reads one.`,
		Example: `  sluice replay traffic.jsonl --proposed tighter.toml --max-newly-denied 0.5%
  sluice replay access.log.gz --policy usage --map agent=client --max-denied 1%
  sluice replay usage.csv --map cost.tokens=prompt+completion
  sluice replay app.json --map agent=user.id --map time=offset --time-unit ms`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.completeReplay(cmd.Context(), f); err != nil {
				return err
			}
			report, err := a.replay(cmd.Context(), args[0], f.Options)
			if err != nil {
				return err
			}
			if err := a.print(report, func(w io.Writer) { writeReplay(w, report, f) }); err != nil {
				return err
			}
			if report.BadLines > 0 && !f.skipBad {
				return invalid("%s: %s could not be replayed; --skip-bad-lines accepts a report without them", args[0], show.Plural(report.BadLines, "line"))
			}
			return f.judge(a.Stderr, report)
		},
	}
	f.declare(cmd.Flags())
	return cmd
}

func readSets(current, proposed string) ([]replay.Set, error) {
	sets := []replay.Set{{Name: current}}
	if proposed != "" {
		sets = append(sets, replay.Set{Name: proposed})
	}
	for i, set := range sets {
		text, err := policy.Read(set.Name)
		if err != nil {
			return nil, err
		}
		sets[i].Limits, err = policy.Parse(set.Name, text)
		if err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// replay runs a file, with its bad lines and its progress on standard error.
func (a *app) replay(ctx context.Context, path string, options replay.Options) (replay.Report, error) {
	recording := a.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return replay.Report{}, invalid("%v", err)
		}
		defer file.Close()
		recording = file
	}
	status := a.statusLine()
	defer status.clear()
	options.MaxKeys = a.maxKeys
	options.MaxMemory = a.maxMemory
	options.OnBadLine = func(bad *replay.BadLine) {
		status.clear()
		if a.json {
			_ = writeJSON(a.Stderr, bad) // the report counts it all the same
		} else {
			fmt.Fprintf(a.Stderr, "%s:%d: %s\n", show.Text(path), bad.Line, show.Text(bad.Cause))
		}
	}
	shown := time.Now()
	options.OnProgress = func(lines, of int64) {
		if time.Since(shown) < 200*time.Millisecond {
			return
		}
		shown = time.Now()
		if of == 0 {
			status.set("reading: " + show.Plural(lines, "line") + shareRead(recording))
		} else {
			status.set(fmt.Sprintf("replaying: %s, %d%%", show.Plural(lines, "line"), 100*lines/of))
		}
	}
	report, err := replay.Run(ctx, recording, options)
	if err != nil {
		return report, fmt.Errorf("%s: %w", path, err)
	}
	return report, nil
}

// shareRead tells how far into a regular file the reading has come.
func shareRead(r io.Reader) string {
	if file, ok := r.(*os.File); ok {
		info, statErr := file.Stat()
		at, err := file.Seek(0, io.SeekCurrent)
		if statErr == nil && err == nil && info.Size() > 0 {
			return fmt.Sprintf(", %d%%", 100*at/info.Size())
		}
	}
	return ""
}
