package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/policy"
)

// onEdit makes cmd a command that edits the limits. read completes the edit
// from the arguments.
func (a *app) onEdit(cmd *cobra.Command, edit *admin.Edit, read func(args []string) error) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "change nothing; show the diff and what it would have done to the last day's traffic")
	cmd.Flags().Int64Var(&edit.Revision, "if-revision", 0, "refuse if someone else has made a change since revision `N`")
	reason := reasonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := read(args); err != nil {
			return err
		}
		edit.Author = a.author(*reason)
		if !*dryRun {
			return a.edit(cmd.Context(), *edit)
		}
		preview, err := a.looking().perCall().Preview(cmd.Context(), *edit)
		if err != nil {
			return err
		}
		return a.print(preview, func(w io.Writer) { writePreview(w, preview) })
	}
	return cmd
}

// edit makes the change and, after a trial, says how to keep it.
func (a *app) edit(ctx context.Context, edit admin.Edit) error {
	var change admin.Change
	var advice string
	err := a.withService(ctx, func(s admin.Service) (err error) {
		change, err = s.Edit(ctx, edit)
		if change.Kind == admin.ChangeTrial && change.ID != 0 {
			status, _ := s.Status(ctx) // the trial stands even if this fails
			advice = trialAdvice(status)
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.print(change, func(w io.Writer) {
		writeChange(w, change)
		fmt.Fprint(w, advice)
	})
}

func trialAdvice(s admin.Status) string {
	const reverts = "This trial reverts by itself, also across a restart. "
	if s.PoliciesReadOnly {
		return reverts + "'sluice undo' ends it early.\nThe policies file is read-only. To keep the trial, put --dry-run in the place of --for, and deploy that diff.\n"
	}
	return reverts + "'sluice confirm' keeps it, and 'sluice undo' ends it early.\n"
}

func readLimitAndFields(edit *admin.Edit) func([]string) error {
	return func(args []string) (err error) {
		edit.Limit, edit.Fields, err = nameAndPairs("LIMIT", args)
		return err
	}
}

func fieldsHelp() string {
	var rows table
	for _, f := range engine.Fields() {
		rows.add("", f.Name, f.About)
	}
	return "Fields:\n" + strings.Join(rows.lines(), "\n") + `

A dot reaches inside a table: caps.pro=80, when.method=POST,PUT, prefix.client=24,56, ban.for=1h.`
}

func newSet(a *app) *cobra.Command {
	edit := admin.Edit{Op: admin.EditSet}
	cmd := &cobra.Command{
		Use:   "set LIMIT field=value...",
		Short: "Change a limit's fields",
		Long: `Change a limit at once, keeping its usage. Only the edited values change in the
policies file. A cap or window of 0 turns the limit off, and an empty value
removes an optional field, or a member of a table.

` + fieldsHelp(),
		Example: `  sluice set usage.per-agent cap=500 --dry-run     who would this have hit?
  sluice set usage.per-agent cap=2000 --for 1h     comes back by itself unless confirmed
  sluice set payment.flood cap=5 window=30s --reason "card testing"
  sluice set usage.per-agent tier=plan caps.pro=5000 warn_at=80%`,
		ValidArgsFunction: a.completeSet,
	}
	positiveDurationFlag(cmd.Flags(), &edit.For, "for", "make it a trial that reverts after `DURATION` unless confirmed")
	return a.onEdit(cmd, &edit, readLimitAndFields(&edit))
}

func newLimit(a *app) *cobra.Command {
	add, remove := admin.Edit{Op: admin.EditAdd}, admin.Edit{Op: admin.EditRemove}
	cmd := &cobra.Command{
		Use:   "limit",
		Short: "Add or remove a limit",
		RunE: func(*cobra.Command, []string) error {
			return invalid("write 'limit add LIMIT field=value...' or 'limit rm LIMIT'; 'sluice status' lists the limits")
		},
	}
	cmd.AddCommand(a.onEdit(&cobra.Command{
		Use:   "add LIMIT field=value...",
		Short: "Add a limit to the policies file",
		Long:  "Add a limit, named policy.limit, to the policies file.\n\n" + fieldsHelp(),
		Example: `  sluice limit add login.per-user kind=ring per=user cap=5 window=10m
  sluice limit add usage.total kind=bucket cap=20000 window=1m shadow=true
  sluice limit add api.daily kind=quota per=user cap=1000 period=day when.path='/api/*'`,
		ValidArgsFunction: completeAdd,
	}, &add, readLimitAndFields(&add)), a.onEdit(&cobra.Command{
		Use:               "rm LIMIT",
		Aliases:           []string{"remove"},
		Short:             "Remove a limit from the policies file",
		Long:              "Remove a limit from the policies file. Its usage stays until it runs out, so undo loses nothing.",
		Example:           "  sluice limit rm login.per-user",
		Args:              oneArg("LIMIT"),
		ValidArgsFunction: a.completeLimit,
	}, &remove, readLimitAndFields(&remove)))
	return cmd
}

func newApply(a *app) *cobra.Command {
	edit := admin.Edit{Op: admin.EditReplace}
	return a.onEdit(&cobra.Command{
		Use:   "apply FILE",
		Short: "Replace all limits with those of a file",
		Long: `Make FILE the policies in force, in one revision that undo can revert.
This also works on a remote sluice and on a shared store. - is standard input.
With --policies, the database belongs to that file from now on.`,
		Example: "  sluice apply next.toml --dry-run\n  sluice apply policies.toml --server https://sluice.example.com",
		Args:    oneArg("FILE"),
	}, &edit, func(args []string) error {
		name, text, err := a.readPolicies(args[0])
		if err != nil {
			return err
		}
		edit.Text = string(text)
		a.adopts = a.policiesNamed
		a.replaces = true
		_, err = policy.Parse(name, text) // here, so that an error names this file
		return err
	})
}
