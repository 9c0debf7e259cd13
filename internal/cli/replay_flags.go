package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/show/when"
	"github.com/sluice/sluice/internal/sim/replay"
)

// replayFlags are those of the replay command.
type replayFlags struct {
	replay.Options
	proposed, against      string
	mapping, trusted       []string
	denied, newlyDenied    denialGate
	withOverrides, skipBad bool
}

func (f *replayFlags) declare(flags *pflag.FlagSet) {
	flags.Func("proposed", "show what would change if the policies in this `FILE` took the place of --policies", func(path string) error {
		if path == "" { // an unset variable in CI must not turn the gate on the current file
			return errors.New("it must name a file")
		}
		f.proposed = path
		return nil
	})
	flags.StringVar(&f.against, "against", "", "")
	cobra.CheckErr(flags.MarkHidden("against"))
	flags.Var(&f.newlyDenied, "max-newly-denied", "exit 1 if --proposed denies more than this `SHARE`, like 1%, or number of calls that --policies admits")
	flags.Var(&f.denied, "max-denied", "exit 1 if more than this `SHARE` or number of calls is denied: under --proposed, if that is given")
	flags.BoolVar(&f.withOverrides, "overrides", false, "include the run-time overrides that are now in --db or --server")
	flags.StringVar(&f.Policy, "policy", "", "replay only this `POLICY`, and use it for lines that name none")
	flags.StringArrayVar(&f.mapping, "map", nil, "take an attribute, or time, end_time, duration, policy, cost or cost.NAME, from another field: `NAME=FIELD`")
	choiceFlag(flags, &f.TimeUnit, "time-unit", "the `UNIT` of times that are numbers", map[string]time.Duration{
		"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond, "spreadsheet": replay.SpreadsheetDays,
	})
	flags.Func("time-zone", "the `ZONE` of times that name none, like Europe/Berlin (default UTC)", func(name string) (err error) {
		f.Zone, err = time.LoadLocation(name)
		return err
	})
	choiceFlag(flags, &f.DateOrder, "date-order", "the `ORDER` of dates like 01/02/2026", map[string]when.DateOrder{
		"dmy": when.DayFirst, "mdy": when.MonthFirst, "ymd": when.YearFirst,
	})
	choiceFlag(flags, &f.DecimalMark, "decimal-mark", "the `MARK` before a number's fraction", map[string]byte{".": '.', ",": ','})
	flags.StringSliceVar(&f.trusted, "trusted-proxies", nil, "as for serve: the client is the last address of a line that is not in these `ADDRS` and ranges")
	durationFlag(flags, &f.Hold, "hold", "hold a slot for this `DURATION` when the file does not tell")
	flags.IntVar(&f.Top, "top", 5, "list `N` keys for each limit")
	flags.BoolVar(&f.skipBad, "skip-bad-lines", false, "report lines that cannot be replayed, but do not fail for them")
}

func choiceFlag[T any](flags *pflag.FlagSet, to *T, name, usage string, choices map[string]T) {
	names := strings.Join(slices.Sorted(maps.Keys(choices)), " or ")
	flags.Func(name, usage+": "+names, func(text string) error {
		value, ok := choices[text]
		if !ok {
			return errors.New("it must be " + names)
		}
		*to = value
		return nil
	})
}

// completeReplay checks the flags, and reads what they name into the options.
func (a *app) completeReplay(ctx context.Context, f *replayFlags) (err error) {
	switch {
	case f.Top < 0:
		return invalid("--top cannot be negative")
	case f.against != "" && (f.proposed != "" || f.newlyDenied.bound != nil):
		return invalid("--against does not say which file is the new one: write --policies CURRENT --proposed NEW")
	case f.proposed == "" && f.newlyDenied.bound != nil:
		return invalid("--max-newly-denied compares two files: write --policies CURRENT --proposed NEW")
	}
	f.Map, err = engine.ParseAttrs(f.mapping...)
	if err != nil {
		return invalid("--map: %v", err)
	}
	f.Proxies, err = access.ParseTrusted(f.trusted)
	if err != nil {
		return fmt.Errorf("--trusted-proxies: %w", err)
	}
	f.Sets, err = readSets(a.policies, cmp.Or(f.proposed, f.against))
	if err != nil || !f.withOverrides {
		return err
	}
	// To a command that only reads, a database that is not there is an empty one.
	if _, err := os.Stat(a.dbPath()); err != nil && a.server == "" && !attach.IsShared(a.dbPath()) {
		return invalid("--overrides needs a database: %v; name one with --db or --server", err)
	}
	f.Overrides, err = look(ctx, a, runTimeOverrides, engine.OverrideQuery{Count: engine.MaxPage})
	return err
}

func runTimeOverrides(s admin.Service, ctx context.Context, query engine.OverrideQuery) (all []engine.Override, err error) {
	for {
		page, err := s.Overrides(ctx, query)
		query.Offset += len(page.Overrides)
		isLast := len(page.Overrides) == 0 || query.Offset >= page.Total
		all = append(all, slices.DeleteFunc(page.Overrides, func(o engine.Override) bool { return o.InFile })...)
		if err != nil || isLast {
			return all, err
		}
	}
}
