package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
)

func newDoctor(a *app) *cobra.Command {
	var repair bool
	cmd := &cobra.Command{
		Use:   "doctor [FILE]",
		Short: "Verify the database or a backup",
		Long: `Verify every page and checksum of the database, or of the backup FILE, and replay
its journal. Of a database in use, a fresh copy is verified. Nothing is changed
without --repair. The exit code is 3 if something is wrong.`,
		Example: "  sluice doctor\n  sluice doctor monday.db",
		Args:    cobra.MatchAll(cobra.MaximumNArgs(1), noEmptyName),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				a.db = args[0]
				a.server = ""
			}
			report, err := a.examine(cmd.Context(), repair)
			if err != nil {
				return err
			}
			return a.print(report, func(w io.Writer) { writeDiagnosis(w, report) })
		},
	}
	cmd.Flags().BoolVar(&repair, "repair", false, "mend a damaged header page, and keep the original file")
	return cmd
}

func (a *app) examine(ctx context.Context, repair bool) (report db.Report, err error) {
	opts := a.fileOptions()
	if repair {
		if err := errors.Join(a.mayRewrite("doctor --repair"), a.needDatabase()); err != nil {
			return report, err
		}
		report, err = db.Repair(a.dbPath(), opts)
		return report, needsFileAlone("doctor --repair", err)
	}
	if a.isLocal() {
		if err := a.needDatabase(); err != nil {
			return report, err
		}
		opts.LockTimeout = 0
		report, err = db.Check(a.dbPath(), opts)
		if !errors.Is(err, db.ErrLocked) {
			return report, err
		}
	}
	err = a.looking().withService(ctx, func(s admin.Service) error {
		health, err := s.Health(ctx)
		if err != nil {
			return err
		}
		if health.Error != "" {
			return engine.Errorf(engine.ErrUnavailable, "%s", health.Error)
		}
		report, err = db.CheckCopy(health.Location, func(w io.Writer) error { return s.Backup(ctx, w) }, opts)
		report.Bytes = max(report.Bytes, health.Bytes)
		return err
	})
	return report, err
}

func writeDiagnosis(w io.Writer, r db.Report) {
	fmt.Fprintf(w, "%s is sound\n", safeLines(r.Path))
	table{
		{"holds", contents(r)},
		{"format", fmt.Sprint(r.Format)},
		{"size", fmt.Sprintf("%s, of which %s in use", show.Bytes(r.Bytes), show.Bytes(r.UsedBytes))},
		{"records", fmt.Sprintf("%s of snapshots, %s of journal", show.Bytes(r.SnapshotBytes), show.Bytes(r.JournalBytes))},
		{"last commit", lastCommit(r)},
	}.write(w)
	if free := r.Bytes - r.UsedBytes; free > r.UsedBytes && free > 16<<20 {
		fmt.Fprintf(w, "'sluice compact' would give back %s or more.\n", show.Bytes(free))
	}
	writeKept(w, r)
}

func newCompact(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "compact",
		Short: "Shrink the database to its live state",
		Long: `Rewrite the database with its live state alone. The file reuses its free space by
itself but never shrinks, so this is only worth doing after a peak. No sluice may
be running on the database.`,
		Example: "  sluice compact",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := a.mayRewrite("compact"); err != nil {
				return err
			}
			if err := a.needDatabase(); err != nil {
				return err
			}
			before, size, err := db.Compact(a.dbPath(), a.fileOptions())
			if err != nil {
				return needsFileAlone("compact", err)
			}
			return a.print(map[string]any{"path": before.Path, "bytes_before": before.Bytes, "bytes": size}, func(w io.Writer) {
				fmt.Fprintf(w, "compacted %s from %s to %s: %s\n", safeLines(before.Path), show.Bytes(before.Bytes), show.Bytes(size), contents(before))
			})
		},
	}
}
