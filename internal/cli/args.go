package cli

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/engine"
)

// oneArg accepts exactly the argument that the usage line calls name.
func oneArg(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return fmt.Errorf("%s is missing: %s", name, cmd.UseLine())
		}
		return noArgs(cmd, args[1:])
	}
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %.80q: %s", args[0], cmd.UseLine())
	}
	return nil
}

// nameAndPairs reads NAME k=v..., where the usage line calls the name what.
func nameAndPairs(what string, args []string) (string, engine.Attrs, error) {
	name, pairs, err := optionalNameAndPairs(args)
	if err == nil && name == "" {
		err = errNameMissing(what)
	}
	return name, pairs, err
}

func errNameMissing(what string) error {
	return invalid("%s is missing: it comes before any name=value, and 'sluice status' lists the names", what)
}

func optionalNameAndPairs(args []string) (name string, pairs engine.Attrs, err error) {
	// The duplicate check in ParseAttrs is quadratic.
	const maxArgs = 1000
	if len(args) > maxArgs {
		return "", nil, invalid("more than %d arguments", maxArgs)
	}
	if err := validText(args...); err != nil {
		return "", nil, err
	}
	if len(args) > 0 && !strings.Contains(args[0], "=") {
		name = args[0]
		args = args[1:]
	}
	pairs, err = engine.ParseAttrs(args...)
	return name, pairs, err
}

const patternHelp = `k=v is exact. k~=pattern takes a network, such as 10.0.0.0/8, or a text in which *
stands for any characters and \ escapes.`

// nameAndSelection reads [NAME] k=v... k~=pattern...
func nameAndSelection(args []string) (name string, match, like engine.Attrs, err error) {
	name, pairs, err := optionalNameAndPairs(args)
	match, like = pairs.SplitLike()
	return name, match, like, err
}

// validText refuses what JSON would alter on the way to a running sluice.
func validText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return invalid("%.80q is not valid UTF-8", text)
		}
	}
	return nil
}

func reasonFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("reason", "", "why, as `TEXT` for the history")
}

// pageFlags adds --count and --offset.
func pageFlags(cmd *cobra.Command, count, offset *int, byDefault int) {
	cmd.Flags().IntVarP(count, "count", "n", byDefault, "show at most `N` rows")
	cmd.Flags().IntVar(offset, "offset", 0, "skip the first `N` rows")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *count < 1 || *count > engine.MaxPage || *offset < 0 {
			return fmt.Errorf("--count must be from 1 to %d, and --offset cannot be negative", engine.MaxPage)
		}
		return nil
	}
}
