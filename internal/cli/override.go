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
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show"
)

func newOverride(a *app) *cobra.Command {
	var edit admin.OverrideEdit
	var query engine.OverrideQuery
	cmd := &cobra.Command{
		Use:   "override [LIMIT] [k=v...] [k~=pattern...]",
		Short: "Give some keys other numbers, block or exempt them",
		Long: `Give the keys that match other numbers, a block or an exemption. k=v may be any
subset of the limit's attributes. The override is kept in the database.
With nothing to change, list the overrides that match.
` + patternHelp,
		Example: `  sluice override usage.per-agent agent=billing --cap 5000 --for 1h
  sluice override payment.cooldown payer=mallory --block --reason "chargebacks"
  sluice override clone.per-client client~=10.0.0.0/8 --exempt
  sluice override llm.budget org=acme --zone Asia/Tokyo
  sluice override usage.per-agent agent=billing --clear
  sluice override payment.cooldown invoice=42      list those that apply`,
		ValidArgsFunction: a.completeKey,
	}
	flags := cmd.Flags()
	numberFlags(cmd, &edit.Numbers)
	flags.BoolVar(&edit.Block, "block", false, "deny the keys")
	flags.BoolVar(&edit.Exempt, "exempt", false, "let the keys pass uncounted")
	flags.BoolVar(&edit.Clear, "clear", false, "remove the overrides with exactly this match")
	targetFlags(cmd, &edit.All, &edit.Exact)
	positiveDurationFlag(flags, &edit.For, "for", "end the override after `DURATION`")
	reason := reasonFlag(cmd)
	pageFlags(cmd, &query.Count, &query.Offset, engine.DefaultPage)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		edit.Limit, edit.Match, edit.Like, err = nameAndSelection(args)
		if err != nil {
			return err
		}
		gives := edit.Numbers != engine.Numbers{} || edit.Block || edit.Exempt
		lists := !gives && !edit.Clear
		switch {
		case edit.Clear && (gives || edit.For > 0):
			return invalid("--clear removes overrides, so it takes no numbers, --block, --exempt or --for")
		case lists && (edit.For > 0 || *reason != "" || flags.Changed("block") || flags.Changed("exempt")):
			return invalid("nothing to override: add --cap, --window, --block or --exempt, or --clear to lift one")
		case lists:
			query.Limit = edit.Limit
			query.Match, query.Like = edit.Match, edit.Like
			return a.printOverrides(look(cmd.Context(), a, listOverrides, query))
		}
		if err := checkTarget(edit.Limit, edit.Match, edit.Like, edit.All); err != nil {
			return err
		}
		edit.By = a.user()
		edit.Reason = *reason
		return a.printChange(a.perCall().Override(cmd.Context(), edit))
	}
	return cmd
}

// numberFlags adds a flag for each field that an override can give.
func numberFlags(cmd *cobra.Command, numbers *engine.Numbers) {
	for _, f := range numberFields() {
		value := "`N`"
		switch f.In(new(engine.Limit)).(type) {
		case *engine.Duration:
			value = "`DURATION`"
		case *engine.Period:
			value = "`NAME`: " + strings.Join(f.Choices, ", ")
		case *string:
			value = "`NAME`"
		}
		cmd.Flags().Func(numberFlag(f.Name), "the keys' "+f.Name+" is "+value, func(text string) error {
			if strings.TrimSpace(text) == "" {
				return invalid("the value is empty")
			}
			return policy.SetNumber(numbers, f.Name, text)
		})
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(numberFlag(f.Name), cobra.FixedCompletions(f.Choices, cobra.ShellCompDirectiveNoFileComp)))
	}
}

func numberFields() []engine.Field {
	return slices.DeleteFunc(engine.Fields(), func(f engine.Field) bool { return !f.IsNumber() })
}

func numberFlag(field string) string { return strings.ReplaceAll(field, "_", "-") }

func targetFlags(cmd *cobra.Command, all, exact *bool) {
	cmd.Flags().BoolVar(all, "all", false, "match every key, when no k=v is given")
	cmd.Flags().BoolVar(exact, "exact", false, "take k=v as it is written, although v looks like a pattern")
}

// checkTarget keeps a forgotten argument from changing every key.
func checkTarget(limit string, match, like engine.Attrs, all bool) error {
	selection := show.Selection(match, like)
	switch {
	case limit == "":
		return errNameMissing("LIMIT")
	case selection == "" && !all:
		return invalid("name the keys with k=v, or pass --all for every key of %.140s", limit)
	case selection != "" && all:
		return invalid("--all means every key, so it cannot go with %s", selection)
	}
	return nil
}

// listOverrides is [admin.Service.Overrides], but refuses an attribute that no limit has.
func listOverrides(s admin.Service, ctx context.Context, query engine.OverrideQuery) (page engine.OverridePage, err error) {
	_, err = findLimits(ctx, s, query.Limit, slices.Concat(query.Match, query.Like))
	if err == nil {
		return s.Overrides(ctx, query)
	}
	for _, f := range numberFields() {
		if value := query.Match.Get(f.Name); value != "" {
			return page, invalid("an override's numbers are flags: write --%s %.40s", numberFlag(f.Name), value)
		}
	}
	return page, err
}

func (a *app) printOverrides(page engine.OverridePage, err error) error {
	if err != nil {
		return err
	}
	return a.print(page, func(w io.Writer) {
		if page.Total == 0 {
			fmt.Fprintln(w, "no overrides")
			return
		}
		rows := table{{"LIMIT", "MATCH", "EFFECT", "FROM", "REASON"}}
		for _, o := range page.Overrides {
			from := o.By
			if o.InFile {
				from = "(file)"
			}
			rows.add(o.Limit, show.Overridden(o), show.Effect(o), from, o.Reason)
		}
		rows.write(w)
		writeMore(w, len(page.Overrides), page.Total, "override")
	})
}

func newReset(a *app) *cobra.Command {
	var reset admin.Reset
	cmd := &cobra.Command{
		Use:   "reset LIMIT [k=v...] [k~=pattern...]",
		Short: "Forget the usage of some keys, and lift their bans",
		Long: `Forget the usage of the keys that match, and lift their bans. k=v may be any subset
of the limit's attributes. A reset cannot be undone.
` + patternHelp,
		Example: `  sluice reset usage.per-agent agent=billing
  sluice reset payment.cooldown invoice=42     every payer on that invoice
  sluice reset usage.per-agent 'agent~=ci-*'
  sluice reset usage.per-agent --all`,
		ValidArgsFunction: a.completeKey,
	}
	targetFlags(cmd, &reset.All, &reset.Exact)
	reason := reasonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		reset.Limit, reset.Match, reset.Like, err = nameAndSelection(args)
		if err != nil {
			return err
		}
		if err := checkTarget(reset.Limit, reset.Match, reset.Like, reset.All); err != nil {
			return err
		}
		reset.Author = a.author(*reason)
		return a.printChange(a.perCall().Reset(cmd.Context(), reset))
	}
	return cmd
}
