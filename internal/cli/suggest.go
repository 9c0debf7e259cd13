package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/when"
)

func newSuggest(a *app) *cobra.Command {
	var q admin.SuggestQuery
	cmd := &cobra.Command{
		Use:   "suggest LIMIT",
		Short: "Find the smallest cap that would have spared most keys, or all",
		Long: `Replay the recorded calls as if the limit had denied none, and give the smallest cap that
would have spared 95%, 99% and all of its keys, for each tier. Denied calls count as
demand, and the policy's other limits stay in force. It changes nothing.

It reads the last day, or two of the limit's windows or periods if that is more.
A time is like ` + when.Examples + `.`,
		Example:           "  sluice suggest usage.per-agent\n  sluice suggest llm.budget --since monday -n 50",
		Args:              oneArg("LIMIT"),
		ValidArgsFunction: a.completeLimit,
	}
	since := cmd.Flags().String("since", "", "start at this `TIME`")
	until := cmd.Flags().String("until", "", "end before this `TIME`")
	cmd.Flags().IntVarP(&q.Count, "keys", "n", 10, "name the `N` keys that needed most, in each tier")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if q.Count < 1 || q.Count > engine.MaxPage {
			return invalid("--keys is from 1 to %s", show.Count(engine.MaxPage))
		}
		q.Limit = args[0]
		q.Since, q.Until, err = when.Range(*since, *until, time.Now())
		if err != nil {
			return err
		}
		s, err := a.looking().perCall().Suggest(cmd.Context(), q)
		if err != nil {
			return err
		}
		return a.print(s, func(w io.Writer) { writeSuggestion(w, s, q) })
	}
	return cmd
}

func writeSuggestion(w io.Writer, s admin.Suggestion, q admin.SuggestQuery) {
	stretch := "the last " + show.Wait(s.Covers)
	if !q.Until.IsZero() && q.Until.Before(time.Now()) {
		stretch = fmt.Sprintf("the %s before %s", show.Wait(s.Covers), q.Until.Local().Format(time.DateTime))
	}
	if len(s.Tiers) == 0 {
		fmt.Fprintf(w, "The record has no call in that range that a cap of %s would decide.\n", s.Limit)
	} else {
		fmt.Fprintf(w, "%s, from %s of its policy in %s\n", s.Limit, show.Plural(s.Calls, "call"), stretch)
	}
	writeMissing(w, s.Basis)
	writeOverridden(w, s.Demand)
	writeWarnings(w, s.Warnings)
	for _, spread := range s.Tiers {
		writeSpread(w, s.Demand, spread)
		writeChoices(w, s.Limit, spread)
		writeTopKeys(w, s.Kind, spread)
	}
}

func writeMissing(w io.Writer, b admin.Basis) {
	for _, sentence := range show.Missing(b) {
		fmt.Fprintln(w, "note:", sentence)
	}
}

func writeOverridden(w io.Writer, d admin.Demand) {
	if d.Overridden > 0 {
		fmt.Fprintf(w, "note: the peaks leave out %s that an override exempts, blocks or gives a size\n", show.Plural(d.Overridden, "key"))
	}
}

func writeChoices(w io.Writer, limit string, s admin.Spread) {
	rows := table{{"TO SPARE", "CAP", "WOULD HIT", "TRY IT"}}
	for _, c := range s.Choices {
		if c.Cap == 0 {
			rows.add(show.Spared(c), "none", show.Plural(c.Hit, "key"), "a larger burst")
			continue
		}
		field := show.Arguments(engine.Attrs{{Name: show.CapField(s.Tier), Value: strconv.FormatInt(c.Cap, 10)}})
		rows.add(show.Spared(c), show.Count(c.Cap), show.Plural(c.Hit, "key"), "sluice set "+limit+" "+field+" --dry-run")
	}
	fmt.Fprintln(w)
	rows.write(w)
}

func writeTopKeys(w io.Writer, kind engine.Kind, s admin.Spread) {
	rows := table{{"KEY", strings.ToUpper(show.PeakTitle(kind)), "CALLS", "HIT BY"}}
	mostHit := s.Hit
	for _, k := range s.Top {
		var caps []string
		if k.IsHitBy(s.Cap) {
			caps = append(caps, "the cap now")
		}
		for _, c := range s.Choices {
			mostHit = max(mostHit, c.Hit)
			if k.IsHitBy(c.Cap) {
				caps = append(caps, fmt.Sprintf("%s (%s)", show.Count(c.Cap), show.Spared(c)))
			}
		}
		if k.Peak == 0 {
			caps = []string{"any cap, at this burst"}
		}
		rows.add(describeKey(k.Key), show.Needed(k.Peak), show.Count(k.Calls), strings.Join(caps, ", "))
	}
	fmt.Fprintln(w)
	rows.write(w)
	if more := mostHit - int64(len(s.Top)); more > 0 {
		fmt.Fprintf(w, "and %s that would be hit; -n names more\n", show.Plural(more, "more key"))
	}
}
