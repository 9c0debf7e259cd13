package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
)

func newPeek(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peek POLICY [k=v...]",
		Short: "Explain what take would answer, without charging",
		Long: `Give the verdict of take and, for each limit, the key's usage, the numbers in
force for it and where they come from. A limit that does not apply says why.
Nothing is charged. The exit code is 0 if the request would be allowed and 1 if not.`,
		Example: `  sluice peek payment invoice=42 payer=ann    why is this payer refused?
  sluice peek usage agent=billing --cost 500  would this fit?`,
		SuggestFor:        []string{"explain", "why"},
		ValidArgsFunction: a.completeRequest,
	}
	flags := a.askingFlags(cmd)
	flags.addID(idUsage)
	flags.addLease(leaseUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req, err := flags.read(args)
		if err != nil {
			return err
		}
		e, err := a.looking().perCall().Peek(cmd.Context(), req)
		if err != nil {
			return pointToLs(cmd, req, pointToCostFlag(err))
		}
		return exitIfDenied(e.Decision, a.print(e, func(w io.Writer) { writeExplanation(w, e) }))
	}
	return cmd
}

func writeExplanation(w io.Writer, e engine.Explanation) {
	writeDecision(w, "would be ", e.Decision)
	for _, verdict := range e.Limits {
		writeVerdict(w, verdict)
	}
	if len(e.LeftOut) > 0 {
		fmt.Fprintln(w)
	}
	for _, l := range e.LeftOut {
		fmt.Fprintf(w, "%s does not apply (%s): %s\n", l.Limit, l.Field, show.Text(l.Reason))
	}
}

// pointToLs helps someone who knows only part of a key, such as the payer but not the invoice.
func pointToLs(cmd *cobra.Command, req engine.Request, err error) error {
	if !errors.Is(err, engine.ErrInvalid) || !strings.HasPrefix(err.Error(), "missing attribute") {
		return err
	}
	words := []string{"sluice ls", show.Word(req.Policy), show.Arguments(req.Attrs)}
	for _, word := range limiterFlags(cmd) {
		words = append(words, show.Word(word))
	}
	return invalid("%v\nTo find the whole key: %s", err, strings.TrimSpace(strings.Join(words, " ")))
}

func writeVerdict(w io.Writer, v engine.Verdict) {
	verdict := "passes"
	if v.Denial != nil {
		verdict = fmt.Sprintf("denies (%s)", v.Denial.Code)
		if v.Shadow && v.Denial.Code != engine.CodeBlocked {
			verdict = fmt.Sprintf("would deny (%s)", v.Denial.Code)
		}
	}
	fmt.Fprintf(w, "\n%s, a %s limit, %s\n", v.Limit, v.Kind, verdict)
	rows := table{{"", "key", describeKey(v.Key)}}
	rows.add("", "used", describeUsage(v.Usage))
	values := show.Numbers(v.Numbers)
	for _, source := range v.Sources {
		origin := show.Origin(source)
		if value := values.Get(source.Field); value != "" {
			rows.add("", source.Field, value+", "+origin)
		} else if source.Override != nil {
			rows.add("", source.Field, origin)
		}
	}
	for _, lease := range v.Leases {
		rows.add("", "held by", describeLease(lease))
	}
	for _, waiter := range describeQueue(v.Usage) {
		rows.add("", "awaited by", waiter)
	}
	rows.write(w)
}
