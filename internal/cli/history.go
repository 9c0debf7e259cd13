package cli

import (
	"cmp"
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

func newHistory(a *app) *cobra.Command {
	var query admin.HistoryQuery
	cmd := &cobra.Command{
		Use:   "history [LIMIT]",
		Short: "List changes: who, when, what and why",
		Long: `List edits (outside ones too), trials, overrides, resets and forced releases, newest first.
The newest 1,000 changes are kept, and up to 10,000 edits of limits before those.`,
		Example:           "  sluice history\n  sluice history --diff -n 3\n  sluice history usage.per-agent --since yesterday",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeLimit,
	}
	withDiffs := cmd.Flags().Bool("diff", false, "show each change's diff")
	cmd.Flags().BoolVar(&query.Edits, "edits", false, "leave out overrides, resets and releases")
	since := cmd.Flags().String("since", "", "list all changes from this `TIME` on, such as "+when.Examples)
	pageFlags(cmd, &query.Count, &query.Offset, 20)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *since != "" {
			query.Since, err = when.Moment(*since, time.Now())
		}
		if err != nil {
			return err
		}
		if *since != "" && !cmd.Flags().Changed("count") {
			query.Count = engine.MaxPage
		}
		query.Limit = append(args, "")[0]
		changes, err := a.looking().perCall().History(cmd.Context(), query)
		if err != nil {
			return err
		}
		return a.print(append([]admin.Change{}, changes...), func(w io.Writer) { writeHistory(w, changes, *withDiffs) })
	}
	return cmd
}

func writeHistory(w io.Writer, changes []admin.Change, withDiffs bool) {
	rows := table{{"ID", "WHEN", "WHO", "KIND", "CHANGE"}}
	for _, c := range changes {
		what := c.Summary
		if c.Reason != "" {
			what += " (" + c.Reason + ")"
		}
		if c.Undone {
			what += " [undone]"
		}
		if c.NextUndo {
			what += " [next to undo]"
		}
		rows.add(strconv.FormatInt(c.ID, 10), c.Time.Local().Format(time.DateTime), cmp.Or(c.By, "-"), string(c.Kind), what)
	}
	for i, line := range rows.lines() {
		fmt.Fprintln(w, line)
		if i > 0 && withDiffs && changes[i-1].Diff != "" {
			fmt.Fprintf(w, "    %s\n\n", strings.ReplaceAll(safeLines(changes[i-1].Diff), "\n", "\n    "))
		}
	}
}

func newUndo(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo [ID]",
		Short: "Revert the last edit or override",
		Long: `Revert the newest edit or override that still stands; again for the one before.
With the ID from 'sluice history', refuse if another change is next. With --keep-later,
revert just that change, unless a later one builds on it.`,
		Example:           "  sluice undo\n  sluice undo 12 --reason \"wrong limit\"\n  sluice undo 9 --keep-later",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	reason := reasonFlag(cmd)
	keepLater := cmd.Flags().Bool("keep-later", false, "revert the change with this ID, and leave those made since in force")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		undo := admin.Undo{KeepLater: *keepLater, Author: a.author(*reason)}
		if len(args) > 0 {
			undo.Change, err = strconv.ParseInt(args[0], 10, 64)
			if err != nil || undo.Change < 1 {
				return invalid("%.40q is not the ID of a change; 'sluice history' lists them", args[0])
			}
		}
		return a.printChange(a.perCall().Undo(cmd.Context(), undo))
	}
	return cmd
}

func newConfirm(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "confirm [LIMIT]",
		Short:             "Make a trial permanent",
		Long:              "Write the running trials of LIMIT, or of all limits, to the policies file.",
		Example:           "  sluice set usage.per-agent cap=2000 --for 10m\n  sluice confirm",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeLimit,
	}
	reason := reasonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		confirm := admin.Confirm{Limit: append(args, "")[0], Author: a.author(*reason)}
		return a.printChange(a.perCall().Confirm(cmd.Context(), confirm))
	}
	return cmd
}

// printChange takes both results of an [admin.Admin] call.
func (a *app) printChange(c admin.Change, err error) error {
	if err != nil {
		return err
	}
	return a.print(c, func(w io.Writer) { writeChange(w, c) })
}

func writeChange(w io.Writer, c admin.Change) {
	summary := c.Summary
	if c.Kind == admin.ChangeReset {
		summary += ": forgot " + show.Plural(int64(c.Keys), "live key")
	}
	fmt.Fprintln(w, show.Text(summary))
	writeWarnings(w, c.Warnings)
}
