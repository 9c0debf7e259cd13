package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/show"
)

func newBackup(a *app) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the database, also while it is in use",
		Long: `Write a consistent copy of the database to FILE and verify it. A running sluice
goes on deciding meanwhile. With - the copy goes to standard output, unverified.
The policies file is not part of a backup.`,
		Example: "  sluice backup monday.db\n  sluice backup - | gzip > monday.db.gz",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), noEmptyName),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			file := args[0]
			if file == "-" {
				if isTerminal(a.Stdout) {
					return invalid("a backup is not text: name a file, or redirect the output")
				}
				return a.copyDatabase(ctx, a.Stdout)
			}
			if _, err := os.Lstat(file); err == nil && !force {
				return invalid("%s already exists: name another file, or replace it with --force", file)
			}
			if atomicfile.Same(file, a.dbPath()) || atomicfile.Same(file, a.policies) {
				return invalid("%s is what sluice runs on: name another file for the backup", file)
			}
			report, err := db.Save(file, func(w io.Writer) error { return a.copyDatabase(ctx, w) }, a.fileOptions())
			if err != nil {
				return err
			}
			return a.print(report, func(w io.Writer) {
				fmt.Fprintf(w, "wrote and verified %s (%s): %s\n", safeLines(file), show.Bytes(report.Bytes), contents(report))
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE, once the new backup has verified")
	return cmd
}

// copyDatabase writes a backup. A file that nobody holds is opened without the
// policies, which may be the very thing that is broken.
func (a *app) copyDatabase(ctx context.Context, w io.Writer) error {
	opts := a.fileOptions()
	w = &meteredWriter{Writer: w, progress: opts.Progress}
	if a.isLocal() && !a.readOnly {
		if err := a.needDatabase(); err != nil {
			return err
		}
		opts.LockTimeout = 0
		if err := db.Backup(ctx, a.dbPath(), w, opts); !errors.Is(err, db.ErrLocked) {
			return err
		}
	}
	return a.looking().withService(ctx, func(s admin.Service) error { return s.Backup(ctx, w) })
}

func newRestore(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup in the place of the database",
		Long: `Verify the backup FILE, then put it in the place of the database. The file that
it replaces is kept beside it. Whatever was admitted after the backup is forgotten,
and the limits are still those of the policies file. No sluice may be running on
the database. With - the backup is read from standard input.`,
		Example: "  sluice restore monday.db\n  gunzip < monday.db.gz | sluice restore -",
		Args:    cobra.MatchAll(cobra.ExactArgs(1), noEmptyName),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := a.mayRewrite("restore"); err != nil {
				return err
			}
			var report db.Report
			var err error
			if args[0] == "-" {
				report, err = db.RestoreFrom(a.dbPath(), a.Stdin, a.fileOptions())
			} else {
				report, err = db.Restore(a.dbPath(), args[0], a.fileOptions())
			}
			if err != nil {
				return needsFileAlone("restore", err)
			}
			return a.print(report, func(w io.Writer) {
				fmt.Fprintf(w, "restored %s as of %s: %s\n", safeLines(a.dbPath()), lastCommit(report), contents(report))
				writeKept(w, report)
			})
		},
	}
}

// noEmptyName catches a shell variable that was not set.
func noEmptyName(_ *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return errors.New("the file name is empty")
	}
	return nil
}
