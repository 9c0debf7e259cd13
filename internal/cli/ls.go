package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/show/spell"
)

func newLs(a *app) *cobra.Command {
	var query engine.KeyQuery
	cmd := &cobra.Command{
		Use:   "ls [LIMIT] [k=v...] [k~=pattern...]",
		Short: "List live keys and their usage",
		Long: `List the keys that have live usage, banned, queued and fullest first. LIMIT may also be a policy.
Without it, every limit that has the given attributes is listed, each up to --count.
` + patternHelp,
		Example: `  sluice ls
  sluice ls invoice=42                       in every limit that is per invoice
  sluice ls client~=10.0.0.0/8
  sluice ls usage.per-agent --search crawl -n 500`,
		ValidArgsFunction: a.completeKey,
		RunE: func(cmd *cobra.Command, args []string) error {
			var err error
			query.Limit, query.Match, query.Like, err = nameAndSelection(args)
			if err != nil {
				return err
			}
			page, err := look(cmd.Context(), a, listKeys, query)
			if err != nil {
				return err
			}
			return a.print(page, func(w io.Writer) { writeKeys(w, page, query) })
		},
	}
	orders := []string{string(engine.ByPressure), string(engine.ByUsed), string(engine.ByReset), string(engine.ByKey)}
	cmd.Flags().Func("sort", "`ORDER` of the keys: pressure (the default), used, reset or key", func(order string) error {
		query.Order = engine.KeyOrder(order)
		if !slices.Contains(orders, order) {
			return fmt.Errorf("unknown order %.40q%s", order, spell.Choices(order, orders))
		}
		return nil
	})
	cmd.Flags().BoolVar(&query.Reverse, "reverse", false, "reverse the order")
	cmd.Flags().StringVar(&query.Search, "search", "", "keep the keys with a value that contains `TEXT`")
	pageFlags(cmd, &query.Count, &query.Offset, engine.DefaultPage)
	return cmd
}

// listKeys is [admin.Service.Keys] for a query whose Limit may be a policy, or empty.
func listKeys(s admin.Service, ctx context.Context, query engine.KeyQuery) (engine.KeyPage, error) {
	all := engine.KeyPage{Keys: []engine.Usage{}}
	limits, err := findLimits(ctx, s, query.Limit, slices.Concat(query.Match, query.Like))
	if err != nil {
		return all, err
	}
	for _, name := range limits {
		query.Limit = name
		page, err := s.Keys(ctx, query)
		if err != nil {
			return all, err
		}
		all.Keys = append(all.Keys, page.Keys...)
		all.Total += page.Total
	}
	return all, nil
}

// findLimits names the limits that have all of match's attributes, among those
// of a limit or policy name, or among all if it is empty. There is at least one.
func findLimits(ctx context.Context, s admin.Service, name string, match engine.Attrs) ([]string, error) {
	limits, err := s.Limits(ctx)
	if err != nil {
		return nil, err
	}
	var found, names, attrs []string
	named := false
	for _, l := range limits {
		names = append(names, l.Name)
		if name != "" && name != l.Name && name != l.Policy() {
			continue
		}
		named = true
		attrs = append(attrs, l.Per...)
		if !slices.ContainsFunc(match, func(attr engine.Attr) bool { return !slices.Contains(l.Per, attr.Name) }) {
			found = append(found, l.Name)
		}
	}
	if !named {
		return nil, engine.Errorf(engine.ErrNotFound, "unknown limit %.140q%s", name, spell.Choices(name, names))
	}
	slices.Sort(attrs)
	for _, attr := range match {
		if !slices.Contains(attrs, attr.Name) {
			return nil, invalid("unknown attribute %.140q%s", attr.Name, spell.Choices(attr.Name, slices.Compact(attrs)))
		}
		if attr.Value == "" {
			return nil, invalid("attribute %q is empty", attr.Name)
		}
	}
	if found == nil {
		return nil, invalid("no one limit has all of these attributes: %s", match)
	}
	return found, nil
}

func writeKeys(w io.Writer, page engine.KeyPage, query engine.KeyQuery) {
	if page.Total == 0 {
		fmt.Fprintln(w, "no live keys")
		looksLikePattern := func(attr engine.Attr) bool { return admin.LooksLikePattern(engine.Limit{}, attr) }
		if i := slices.IndexFunc(query.Match, looksLikePattern); i >= 0 {
			one := query.Match[i : i+1]
			fmt.Fprintf(w, "%s is exact; for a pattern, write %s\n", show.Arguments(one), show.Selection(nil, one))
		}
		return
	}
	rows := table{{"LIMIT", "KEY", "USED", "STATE"}}
	for _, u := range page.Keys {
		notes := usageNotes(u)
		if u.Overridden && !u.Blocked && !u.Exempt {
			notes = append(notes, "overridden")
		}
		rows.add(u.Limit, describeKey(u.Key), show.Used(u), strings.Join(notes, ", "))
		for _, lease := range u.Leases {
			rows.add("", "", "", "held by "+describeLease(lease))
		}
		for _, waiter := range describeQueue(u) {
			rows.add("", "", "", "awaited by "+waiter)
		}
	}
	rows.write(w)
	writeMore(w, len(page.Keys), page.Total, "key")
}

func writeMore(w io.Writer, shown, total int, noun string) {
	if shown < total {
		fmt.Fprintf(w, "%s of %s; --count and --offset show others\n", show.Count(int64(shown)), show.Plural(int64(total), noun))
	}
}
