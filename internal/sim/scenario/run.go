package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/engine"
)

// A Shell runs one command line. The result is what the command would print as JSON.
type Shell func(args []string) (result any, err error)

// GivenBack is a [Shell]'s result for a release or a refund.
type GivenBack struct{ Found bool }

// ErrNotRunnable marks a [Shell]'s error for a line that it did not even try.
// It meets no expectation, so a typo cannot pass for the error that was expected.
var ErrNotRunnable = errors.New("cannot be run in a scenario")

// Report is the outcome of one scenario.
type Report struct {
	Name string `json:"name"`
	// Problem says why the file fails as a whole, if it does.
	Problem string `json:"problem,omitempty"`
	// Checks has an entry for each line with an expectation, and each other line that failed.
	Checks []Check `json:"checks"`
}

// Check is the outcome of one line.
type Check struct {
	Line int             `json:"line"`
	Text string          `json:"text"`
	At   engine.Duration `json:"at_ms"`
	// Instant is At as a date, once the file has named one.
	Instant  string `json:"instant,omitempty"`
	Passed   bool   `json:"passed"`
	Expected string `json:"expected"`
	// Got is set if the check failed.
	Got string `json:"got,omitempty"`
	// Took is the real time that the line ran.
	Took time.Duration `json:"-"`
}

// When writes the line's time as the file does.
func (c Check) When() string { return cmp.Or(c.Instant, c.At.String()) }

// Counts returns how many checks passed and failed. A Problem is one failure.
func (r Report) Counts() (passed, failed int) {
	for _, c := range r.Checks {
		if c.Passed {
			passed++
		}
	}
	failed = len(r.Checks) - passed
	if r.Problem != "" {
		failed++
	}
	return passed, failed
}

// Run plays the scenario through a shell whose limiter follows clock, one from
// [NewClock]. It goes on after a failure, so that one run shows them all.
func (s *Scenario) Run(clock *engine.ManualClock, shell Shell) Report {
	report := Report{
		Name:    s.Name,
		Problem: s.Name + ": nothing is expected, so nothing is tested: end a line with => allow, => deny or => error",
		Checks:  []Check{},
	}
	var now engine.Duration
	for _, st := range s.steps {
		clock.Advance(st.at.sinceStart - now)
		now = st.at.sinceStart
		began := time.Now()
		got := st.run(shell)
		if st.want == nil && got == "" {
			continue
		}
		check := Check{Line: st.line, Text: st.text, At: now, Instant: st.at.instant(), Passed: got == "", Expected: "no error", Got: got}
		check.Took = time.Since(began)
		if st.want != nil {
			report.Problem = ""
			check.Expected = st.want.String()
		}
		report.Checks = append(report.Checks, check)
	}
	return report
}

// run returns the first outcome that was not as expected, or "". The repeats
// after it still run, so that later lines find the state that they expect.
func (st step) run(shell Shell) (unexpected string) {
	for i := range st.repeats {
		result, err := shell(st.args)
		if unexpected != "" || st.accepts(result, err) {
			continue
		}
		unexpected = observe(result, err).String()
		if err != nil {
			unexpected = failure + ": " + err.Error()
		}
		if st.repeats > 1 {
			unexpected += fmt.Sprintf(" (run %d of %d)", i+1, st.repeats)
		}
	}
	return unexpected
}

func (st step) accepts(result any, err error) bool {
	if st.want == nil {
		return err == nil
	}
	return st.want.metBy(observe(result, err)) && !errors.Is(err, ErrNotRunnable)
}
