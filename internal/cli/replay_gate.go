package cli

import (
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/internal/sim/replay"
)

// judge returns exitDenied, and says why, if the report is beyond a gate.
func (f *replayFlags) judge(stderr io.Writer, r replay.Report) (verdict error) {
	judged := r.Outcome
	if f.proposed != "" {
		judged = r.Against.Outcome
		if hurt := r.Against.NewlyDenied + r.Against.PolicyGone; f.newlyDenied.exceeded(hurt, r.Calls) {
			if r.Against.PolicyGone > 0 {
				fmt.Fprintf(stderr, "sluice: %s; the gate counts that as newly denied\n", policyGone(r))
			}
			fmt.Fprintf(stderr, "sluice: going from %s to %s newly denies %s of %s, more than --max-newly-denied %s\n",
				show.Text(r.Policies), show.Text(judged.Policies), show.Count(hurt), show.Plural(r.Calls, "call"), f.newlyDenied.text)
			verdict = exitDenied
		}
	}
	if f.denied.exceeded(judged.Denied, r.Calls) {
		fmt.Fprintf(stderr, "sluice: %s denies %s of %s, more than --max-denied %s\n",
			show.Text(judged.Policies), show.Count(judged.Denied), show.Plural(r.Calls, "call"), f.denied.text)
		verdict = exitDenied
	}
	return verdict
}

// A denialGate is a bound on denials. It counts in fractions, so that exactly 1% passes 1%.
type denialGate struct {
	text  string
	bound *big.Rat
}

// A fraction without a percent sign, such as 0.5, could mean either of two shares.
var gateSyntax = regexp.MustCompile(`^([0-9]+|[0-9]*\.?[0-9]+%)$`)

func (g *denialGate) Type() string   { return "share" }
func (g *denialGate) String() string { return g.text }

func (g *denialGate) Set(text string) error {
	g.text = strings.ReplaceAll(text, " ", "")
	if !gateSyntax.MatchString(g.text) {
		return fmt.Errorf("%.40q is neither a share, like 0.5%%, nor a whole number of calls", text)
	}
	g.bound, _ = new(big.Rat).SetString(strings.TrimSuffix(g.text, "%"))
	return nil
}

func (g *denialGate) exceeded(denied, calls int64) bool {
	actual := big.NewRat(denied, 1)
	if strings.HasSuffix(g.text, "%") {
		actual = big.NewRat(100*denied, calls)
	}
	return g.bound != nil && actual.Cmp(g.bound) > 0
}
