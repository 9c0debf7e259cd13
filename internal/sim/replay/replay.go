// Package replay runs recorded traffic through limits on a virtual clock.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/show/when"
	"github.com/sluice/sluice/internal/traffic"
)

const (
	maxSets = 2
	// A file that starts with this many bad lines is the wrong file, or needs a flag.
	maxLeadingBadLines = 20
	progressLines      = 1 << 14
)

// Set is the limits of one policies file.
type Set struct {
	Name   string
	Limits []engine.Limit
}

// Options say how to read a recording and what to try it on.
type Options struct {
	// Sets holds the limits to try and, optionally, others to compare them with.
	Sets []Set
	// Policy is for the lines that name none. Lines that name another are left out.
	Policy string
	// Map gives an attribute, or time, end_time, policy, cost, cost.NAME or duration, the value of another field.
	Map engine.Attrs
	// TimeUnit is that of times that are numbers, and Zone that of dates that name none.
	TimeUnit time.Duration
	Zone     *time.Location
	// DateOrder and DecimalMark are for a file that does not show them.
	DateOrder   when.DateOrder
	DecimalMark byte
	// Proxies finds the client among the addresses of a line.
	Proxies access.Resolver
	// Overrides are in force throughout, in each set. They are in the order of [engine.OverridePage].
	Overrides []engine.Override
	// Hold is how long a slot is held when the recording does not tell.
	Hold engine.Duration
	// Top is how many keys to report for each limit.
	Top       int
	MaxKeys   int
	MaxMemory int64
	// OnBadLine is told of each line that is left out because it is wrong.
	OnBadLine func(*BadLine)
	// OnProgress, if set, is told now and then how many lines have been read, and
	// then how many of them have been played. While they are read, of is zero.
	OnProgress func(lines, of int64)
}

type run struct {
	*interpreter
	rankings  map[string]*ranking
	sorter    sorter
	unsettled unsettled
	guesser   traffic.Guesser
	arrivals  traffic.Arrivals
	// trial is the latest.
	trial *trial
	// joint is the call of the latest line, if that was a descriptor.
	joint *jointCall
	// began is the time of the first call.
	began  int64
	report Report
}

// Run replays a recording. Its errors are [engine.ErrInvalid], unless the
// engine ran out of room or ctx ended.
func Run(ctx context.Context, recording io.Reader, o Options) (Report, error) {
	report, err := replay(ctx, recording, o)
	if _, classed := errors.AsType[engine.Fault](err); err != nil && !classed && ctx.Err() == nil {
		err = engine.Errorf(engine.ErrInvalid, "%v", err)
	}
	return report, err
}

func replay(ctx context.Context, recording io.Reader, o Options) (Report, error) {
	in, err := newInterpreter(o)
	if err != nil {
		return Report{}, err
	}
	r := &run{interpreter: in, rankings: map[string]*ranking{}}
	defer r.sorter.close()
	for _, set := range o.Sets {
		for _, limit := range set.Limits {
			r.rankings[limit.Name] = &ranking{keys: map[string]*KeyReport{}}
		}
	}
	text, start, err := decode(recording)
	if err != nil {
		return Report{}, err
	}
	source, err := detect(start, in.hasTime)
	if err != nil {
		return Report{}, err
	}
	in.use(source)
	in.survey(source, start)
	r.report = Report{Format: source.name, AboveHeader: source.skipped, Overrides: len(o.Overrides), Outcome: Outcome{Policies: o.Sets[0].Name}}
	if len(o.Sets) > 1 {
		r.report.Against = &Comparison{Outcome: Outcome{Policies: o.Sets[1].Name}}
	}
	if err := r.readAll(ctx, source.read(text)); err != nil {
		return Report{}, err
	}
	if r.sawFreeCall {
		if err := r.makePlayers(); err != nil {
			return Report{}, err
		}
	}
	if err := r.playAll(ctx); err != nil {
		return Report{}, err
	}
	if r.report.Calls == 0 {
		return Report{}, errors.New("it holds no call that can be replayed")
	}
	r.finishReport()
	return r.report, nil
}

// survey reads the start of a recording only to learn how it writes its dates and numbers,
// which one line may show for those above it. A line shows its costs only once its time can be read.
func (in *interpreter) survey(source input, start string) {
	var r row
	var c call
	for range 2 {
		next := source.read(bufferOf(start))
		for err := next(&r); !endsReading(err); err = next(&r) {
			if err == nil {
				_, _ = in.interpret(&r, &c) // the error comes again in its place, if it stays
			}
		}
	}
}

func endsReading(err error) bool {
	_, isBad := errors.AsType[*BadLine](err)
	return err != nil && !isBad && !errors.Is(err, errChatter)
}

// readAll hands every call to the sorter.
func (r *run) readAll(ctx context.Context, next rowReader) error {
	var c call
	var rows int64
	for current, err := range readAhead(next) {
		rows++
		if err == nil {
			err = r.enqueue(current, &c, rows)
		}
		if bad, ok := errors.AsType[*BadLine](err); ok {
			r.reject(bad)
		}
		switch {
		case endsReading(err):
			return err
		case errors.Is(err, errChatter):
			r.report.OtherMessages++
		case r.report.BadLines == maxLeadingBadLines && rows-r.report.OtherMessages == maxLeadingBadLines:
			return fmt.Errorf("none of its first %d lines can be replayed", maxLeadingBadLines)
		}
		if err := r.tell(ctx, rows, 0); err != nil {
			return err
		}
	}
	return errors.Join(r.unsettled.passOlder(&r.sorter), r.unsettled.passOlder(&r.sorter))
}

// tell reports progress now and then, and then also looks whether ctx has ended.
func (r *run) tell(ctx context.Context, lines, of int64) error {
	if lines%progressLines != 0 {
		return nil
	}
	if r.OnProgress != nil {
		r.OnProgress(lines, of)
	}
	return ctx.Err()
}

func (r *run) reject(bad *BadLine) {
	r.report.BadLines++
	r.OnBadLine(bad)
}

func (r *run) enqueue(row *row, c *call, number int64) error {
	waited, err := r.interpret(row, c)
	if _, refused := errors.AsType[refusal](err); refused {
		return fmt.Errorf("line %d: %w", row.line, err)
	}
	switch {
	case errors.Is(err, errOtherPolicy):
		r.report.OtherPolicies++
		return nil
	case err != nil:
		return &BadLine{row.line, err.Error()}
	}
	c.row = number
	c.at = max(c.at-int64(r.arrivals.Earlier(c.action, c.ID, waited)), 0)
	return r.unsettled.pass(c, &r.sorter)
}
