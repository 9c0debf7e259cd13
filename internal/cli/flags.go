package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/show/spell"
)

func (a *app) addGlobalFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.policies, "policies", policy.DefaultFile, "the policies `FILE`")
	flags.StringVar(&a.db, "db", "", "the database `FILE`, or a redis:// URL (default sluice.db beside the policies)")
	flags.StringVar(&a.server, "server", "", "use the sluice at this `URL`")
	flags.StringVar(&a.tokenFile, "token-file", "", "read the token for --server from `FILE` (default $SLUICE_TOKEN)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	flags.BoolVar(&a.readOnly, "read-only", false, "act as a viewer, who can look but not take or change")
	durationFlag(flags, &a.sync, "sync", "sync to disk every `DURATION`, not before each answer")
	flags.IntVar(&a.maxKeys, "max-keys", 0, "at most `N` keys for each limit, and ids for each policy (default 10000000)")
	flags.Func("max-memory", "keys and ids take at most `SIZE`, such as 512MiB (default an eighth of the memory); with a shared store, this node's cache of them", a.setMaxMemory)
	a.addRecordFlags(flags)
	flags.VisitAll(func(f *pflag.Flag) { fromEnv(flags, f.Name) })
}

func (a *app) setMaxMemory(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < 1<<20 || bytes > math.MaxInt64 {
		return fmt.Errorf("%.80q is not a size of 1MiB or more, such as 512MiB or 2GB", text)
	}
	a.maxMemory = int64(bytes)
	return nil
}

const envAnnotation = "sluice_env"

// fromEnv lets SLUICE_THE_NAME stand in for each named flag.
func fromEnv(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		variable := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		cobra.CheckErr(flags.SetAnnotation(name, envAnnotation, []string{variable}))
	}
}

// readEnv fills in the flags that the command line left out.
func (a *app) readEnv(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		for _, variable := range f.Annotations[envAnnotation] {
			if value := a.Getenv(variable); value != "" && !f.Changed {
				if setErr := flags.Set(f.Name, value); setErr != nil {
					err = fmt.Errorf("%s: %w", variable, suggestFlag(nil, setErr))
				}
			}
		}
	})
	a.policiesNamed = flags.Changed("policies")
	if err == nil && a.maxKeys < 0 {
		return errors.New("--max-keys cannot be negative")
	}
	return err
}

// durationFlag adds a flag that reads durations as the policies file does. The
// default is what target holds.
func durationFlag[D time.Duration | engine.Duration](flags *pflag.FlagSet, target *D, name, usage string) {
	flags.Var(durationValue[D]{target}, name, usage)
}

type durationValue[D time.Duration | engine.Duration] struct{ target *D }

func (durationValue[D]) Type() string { return "duration" }

func (v durationValue[D]) String() string {
	if *v.target == 0 {
		return ""
	}
	return engine.Duration(*v.target).String()
}

func (v durationValue[D]) Set(text string) error {
	d, err := engine.ParseDuration(text)
	*v.target = D(d)
	return err
}

// positiveDurationFlag is for flags where zero would mean "left out", so that
// --for 0 cannot make a change permanent.
func positiveDurationFlag(flags *pflag.FlagSet, target *engine.Duration, name, usage string) {
	flags.Var(positiveDuration{durationValue[engine.Duration]{target}}, name, usage)
}

type positiveDuration struct{ durationValue[engine.Duration] }

func (v positiveDuration) Set(text string) error {
	err := v.durationValue.Set(text)
	if err == nil && *v.target == 0 {
		return errors.New("the duration must be above zero")
	}
	return err
}

// suggestFlag rewords the flag parser's errors.
func suggestFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && cmd != nil {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		bundle := unknown.GetSpecifiedShortnames()
		if name := spell.Closest(cmp.Or(bundle, unknown.GetSpecifiedName()), names); name != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, name)
		}
		if bundle != "" {
			return fmt.Errorf("%w; if that is an id or a file's name, put -- before it", err)
		}
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		name := bad.GetFlag().Name
		switch bad.GetFlag().Value.Type() {
		case "bool":
			return fmt.Errorf("--%s is true or false, not %.80q", name, bad.GetValue())
		case "int", "int64":
			return fmt.Errorf("--%s takes a whole number, not %.80q", name, bad.GetValue())
		}
		return fmt.Errorf("--%s: %w", name, bad.Unwrap())
	}
	return err
}
