package cli

import (
	"bufio"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/spell"
	"github.com/sluice/sluice/internal/show/when"
)

const (
	usualLogLines = 100
	logPage       = 10_000
	maxLogIDs     = 1 << 20
)

// logRun is one run of sluice log.
type logRun struct {
	*app
	query admin.LogQuery
	// newest is the number of calls wanted from the end of the range, or zero for all.
	newest   int
	explains bool

	out     *bufio.Writer
	printed int
	// overhangs is set once a merged denial has been printed that reaches past the range.
	overhangs bool
	gaps      []admin.Gap
	// ids and olderIDs are those of the latest takes that were printed, if the query picks out some.
	ids, olderIDs map[string]bool
}

func newLog(a *app) *cobra.Command {
	l := &logRun{app: a}
	cmd := &cobra.Command{
		Use:   "log [POLICY] [k=v|k~=pattern...]",
		Short: "Print past calls, and why each was denied",
		Long: `Print past calls from the record, oldest first: the last 100, or all with --since or --json.
Like denials of one minute are merged, and each says what stood behind it.
What the record lacks is told on standard error.

A time is like ` + when.Examples + `. A day stands for its start.
What --json writes, 'sluice replay' reads: without --denied it has each call on its own.`,
		Example: `  sluice log payment payer=ann --denied --since 'yesterday 14:00' --until 14:10
  sluice log 'client~=10.0.0.0/8' --since 1h
  sluice log payment --denied -n 1 --explain
  sluice log usage --since yesterday --json > traffic.jsonl`,
		SuggestFor:        []string{"logs"},
		ValidArgsFunction: a.completeRequest,
	}
	since := cmd.Flags().String("since", "", "start at this `TIME`")
	until := cmd.Flags().String("until", "", "end before this `TIME`")
	cmd.Flags().BoolVar(&l.query.Denied, "denied", false, "print only denials, shadow ones included")
	cmd.Flags().BoolVar(&l.query.Alerts, "alerts", false, "print only calls that crossed a warn_at or started a ban; with --denied, both")
	cmd.Flags().BoolVar(&l.explains, "explain", false, "print the usage and numbers behind each denial, as peek does")
	cmd.Flags().IntVarP(&l.newest, "lines", "n", 0, "print only the last `N` calls")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		q := &l.query
		q.Policy, q.Match, q.Like, err = nameAndSelection(args)
		if err == nil {
			q.Since, q.Until, err = when.Range(*since, *until, time.Now())
		}
		switch {
		case err != nil:
			return err
		case cmd.Flags().Changed("lines") && (l.newest < 1 || l.newest > engine.MaxPage):
			return invalid("--lines is from 1 to %s", show.Count(engine.MaxPage))
		case *since == "" && !a.json:
			l.newest = cmp.Or(l.newest, usualLogLines)
		}
		q.Each = a.json && !q.Denied && !q.Alerts
		// A limiter that is only looked at is not held, so a slow reader keeps nobody out.
		err = a.looking().withService(cmd.Context(), func(s admin.Service) error { return l.run(cmd.Context(), s) })
		return ignoreClosedPipe(err)
	}
	return cmd
}

func (l *logRun) run(ctx context.Context, limiter admin.Inspector) error {
	l.out = bufio.NewWriter(l.Stdout)
	q := l.query
	q.Newest = l.newest > 0
	if q.Policy != "" || len(q.Match)+len(q.Like) > 0 {
		l.ids = map[string]bool{}
	}
	var newest []admin.Event
	for isFirst := true; isFirst || q.After != "" && (!q.Newest || len(newest) < l.newest); isFirst = false {
		q.Count = min(cmp.Or(l.newest-len(newest), logPage), logPage)
		page, err := limiter.Log(ctx, q)
		if err != nil {
			return err
		}
		if q.Newest {
			newest = slices.Concat(page.Events, newest)
		} else if err := l.printEvents(page.Events); err != nil {
			return err
		}
		l.gaps = append(l.gaps, page.Gaps...)
		q.After, q.Until = page.Next, page.Until
	}
	if err := l.printEvents(newest); err != nil {
		return err
	}
	if l.printed == 0 {
		if err := l.checkNames(ctx, limiter); err != nil {
			return err
		}
	}
	l.tellWhatIsMissing(q.After != "")
	return nil
}

func (l *logRun) printEvents(events []admin.Event) error {
	for _, e := range events {
		if !l.concerns(e) {
			continue
		}
		l.printed++
		l.overhangs = l.overhangs || l.reachesPastRange(e)
		if !l.json {
			l.writePastEvent(e)
		} else if err := writeJSON(l.out, e); err != nil {
			return err
		}
	}
	return l.out.Flush()
}

// reachesPastRange is true for a merged denial that also stands for calls outside the range.
func (l *logRun) reachesPastRange(e admin.Event) bool {
	q := l.query
	return e.Repeats > 0 && (e.Time.Before(q.Since) || !q.Until.IsZero() && !e.Last.Before(q.Until))
}

// concerns drops the renewals, releases and refunds of takes that the query leaves out.
func (l *logRun) concerns(e admin.Event) bool {
	if l.ids == nil {
		return true
	}
	if e.Policy == "" && !l.ids[e.ID] && !l.olderIDs[e.ID] {
		return false
	}
	if len(l.ids) == maxLogIDs {
		l.ids, l.olderIDs = map[string]bool{}, l.ids
	}
	if e.ID != "" && l.query.Each {
		l.ids[e.ID] = true
	}
	return true
}

// checkNames keeps a misspelt name from looking like a quiet key. It is for an
// empty answer only, since the record also has policies that are gone.
func (l *logRun) checkNames(ctx context.Context, limiter admin.Inspector) error {
	if err := checkPolicyExists(ctx, limiter, l.query.Policy); err != nil {
		return err
	}
	limits, err := limiter.Limits(ctx)
	var used []string
	for _, limit := range limits {
		if l.query.Policy == "" || l.query.Policy == limit.Policy() {
			used = append(used, limit.Attributes()...)
		}
	}
	slices.Sort(used)
	for _, attr := range slices.Concat(l.query.Match, l.query.Like) {
		if err == nil && !slices.Contains(used, attr.Name) {
			return invalid("the record has no such call: it keeps only the attributes that a limit uses, and none uses %.80q now%s", attr.Name, spell.Choices(attr.Name, slices.Compact(used)))
		}
	}
	return err
}
