package scenario

import (
	"bytes"
	"encoding/xml"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/engine"
)

func parse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := Parse("s", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWordsAreQuotedAsInAShell(t *testing.T) {
	for text, want := range map[string][]string{
		`a="b c" 'd"e' f\ g`:                 {"a=b c", `d"e`, "f g"},
		`"a\b" "c\"d\\" '\'`:                 {`a\b`, `c"d\`, `\`},
		`a=$'\x1b\'長\u202e\xc3\xa9'b "$'c'"`: {"a=\x1b'長\u202eéb", "$'c'"},
		`a#b '#c' "" #d 'e`:                  {"a#b", "#c", ""},
		`a='=>' b=\=\> c=>allow`:             {"a==>", "b==>", "c"},
		"a=$HOME\t日本 => ok # =>":             {"a=$HOME", "日本"},
	} {
		if got := parse(t, "0s "+text).steps[0].args; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestTimesCountFromTheStartOrThePreviousLine(t *testing.T) {
	var got []string
	for _, st := range parse(t, "\uFEFF# caf\xe9\r\n5 a\r\n\r\n+1.5s sluice b\r\n1m c\r\n+1d d").steps {
		got = append(got, st.at.String()+" "+st.args[0])
	}
	if want := []string{"5s a", "6.5s b", "1m c", "1d1m d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinesEndInLFOrCRLFOrCR(t *testing.T) {
	s, err := Parse("s", iotest.OneByteReader(strings.NewReader("# note\r0s a\r\n0s b\r\r0s c\n0s d\r")))
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, st := range s.steps {
		lines = append(lines, st.line)
	}
	if want := []int{2, 3, 5, 6}; !slices.Equal(lines, want) {
		t.Errorf("commands on lines %v, want %v", lines, want)
	}
}

func TestALineCanNameAnInstant(t *testing.T) {
	clock := NewClock()
	var got []string
	report := parse(t, "0s a\n2027-03-01t09:00:00.5+09:00 b\n+1d c => deny").Run(clock, func([]string) (any, error) {
		got = append(got, time.Unix(0, int64(clock.Now())).UTC().Format(time.RFC3339Nano))
		return nil, nil
	})
	if want := []string{"2000-01-01T00:00:00Z", "2027-03-01T00:00:00.5Z", "2027-03-02T00:00:00.5Z"}; !slices.Equal(got, want) {
		t.Errorf("the clock read %q, want %q", got, want)
	}
	if when := report.Checks[0].When(); when != "2027-03-02T09:00:00.5+09:00" {
		t.Errorf("the failure is reported at %s", when)
	}
}

func TestAnExpectationHoldsForEachRepeat(t *testing.T) {
	runs := 0
	report := parse(t, "0s 1,000x take => allow").Run(NewClock(), func([]string) (any, error) {
		runs++
		return engine.Decision{Allowed: runs != 3}, nil
	})
	if c := report.Checks[0]; runs != 1000 || c.Passed || c.Got != "deny (run 3 of 1000)" {
		t.Errorf("%d runs gave %+v", runs, c)
	}
	_, err := Parse("s", strings.NewReader(strings.Repeat("0s 1000000x take\n", 21)))
	if err == nil || !strings.HasPrefix(err.Error(), "s:21: the file runs more than 20,000,000 commands") {
		t.Errorf("got %v", err)
	}
}

var badLines = map[string]string{
	`+1s take a=$'b`:                  "the quote $' is not closed",
	`+1s take a=$'\q'`:                "does not start with an escape",
	"take usage agent=a":              "starts with a time",
	"9s take":                         "before the previous line's 10s: write +9s",
	"+36500d take":                    "100 years",
	"2027-03-01 00:00:00Z take":       "not an RFC 3339 instant",
	"2027-03-01T00:00:00 take":        "with seconds and a zone",
	"2027-02-30T00:00:00Z take":       "a real date",
	"1999-12-31T23:59:59Z take":       "when a scenario starts",
	"2000-01-01T01:00:09+01:00 take":  "before the previous line's 2000-01-01T01:00:10+01:00",
	"9999-01-01T00:00:00Z take":       "100 years",
	"+0s 0x take":                     "from 1 to 1,000,000 times",
	"+0s 1000001x take":               "from 1 to 1,000,000 times",
	"+0s 5x => allow":                 "a command must follow 5x",
	"+1s":                             "a time and a command",
	"=> allow":                        "a time and a command",
	`+0s take a="b`:                   "not closed",
	`+0s take \`:                      "one line",
	"+0s take -> allow":               "write => before",
	"+0s take; take":                  "shell",
	"+0s take a=\xff":                 "UTF-8",
	"+0s take =>":                     "nothing follows",
	"+0s take => allow => deny":       "two =>",
	"+0s take => allowed":             "did you mean allow?",
	"+0s take => deny retry-after=1s": "did you mean retry_after?",
	"+0s take => deny retry_after=1x": "not a duration",
	"+0s take => deny remaining=-1":   "neither a count nor none",
	"+0s refund a => ok found=1":      "neither true nor false",
	"+0s take => deny code=":          "empty",
	"+0s take => deny message=a b":    "in quotes",
	"+0s take => deny message=“a”":    "curly",
	"+0s take => error code=cost":     `error has no field "code"`,
	strings.Repeat("x", maxLineBytes): "longer than 64 KiB",
}

func TestParseNamesLineAndCause(t *testing.T) {
	for line, want := range badLines {
		_, err := Parse("s", strings.NewReader("10s take\n"+line+"\n"))
		if !errors.Is(err, engine.ErrInvalid) || !strings.HasPrefix(err.Error(), "s:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", line, err, want)
		}
	}
}

func TestExpectations(t *testing.T) {
	allowed := observe(engine.Decision{Allowed: true}, nil)
	denied := observe(engine.Decision{
		Denial:    engine.Denial{Code: "ring", Limit: "a.b", Message: "too many", RetryAfter: 90*engine.Second - 1},
		Remaining: engine.Count{Present: true},
	}, nil)
	failed := observe(nil, errors.New("no such policy"))
	for _, c := range []struct {
		got        expectation
		met, unmet []string
	}{
		{allowed, []string{"allow", "Allow remaining=none code=none warnings=none"}, []string{"deny", "ok", "error", "allow remaining=0"}},
		{
			denied,
			[]string{"deny", `deny code=ring limit=a.b message="too many" remaining=00 retry_after=90`},
			[]string{"allow", "deny code=window", "deny limit=a", "deny message=too", "deny remaining=none", "deny retry_after=89999ms"},
		},
		{
			observe(engine.Recorded{Remaining: engine.Count{N: 3, Present: true}, Warnings: []engine.Warning{{Limit: "a.c"}, {Limit: "a.b"}}}, nil),
			[]string{"ok", "ok remaining=3 warnings=a.b,a.c", "ok warnings=a.c,a.b"},
			[]string{"allow", "ok warnings=a.b", "ok warnings=none", "ok remaining=4"},
		},
		{failed, []string{"error", "error message=such"}, []string{"deny", "error message=limit"}},
		{observe(nil, nil), []string{"ok"}, []string{"allow", "error"}},
	} {
		for _, text := range slices.Concat(c.met, c.unmet) {
			want, err := parseExpectation(text)
			if err != nil || want.metBy(c.got) != slices.Contains(c.met, text) {
				t.Errorf("%q against %q: wrong outcome (%v)", text, c.got, err)
			}
		}
	}
}

func TestJUnitIsWellFormedWhateverTheText(t *testing.T) {
	var text bytes.Buffer
	err := WriteJUnit(&text, []Report{
		{Name: "a", Checks: []Check{{Line: 1, Passed: true, Took: 20 * time.Microsecond}, {Line: 2, Took: time.Second, Text: "<&\x1b", Expected: "allow", Got: "deny"}}},
		{Name: "b", Problem: "unreadable"},
	})
	var got junitSuites
	if err := errors.Join(err, xml.Unmarshal(text.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	if got.junitCounts != (junitCounts{3, 2, 1.00002}) || !strings.Contains(text.String(), `line="1" time="0.000020"`) || got.Suites[0].Cases[1].Failure.Message != "expected allow, got deny" {
		t.Errorf("unexpected report:\n%s", &text)
	}
}

// FuzzParse checks that an error has its place, that time never goes back, and
// that quoting the words that were read gives the same words.
func FuzzParse(f *testing.F) {
	f.Add("0s take a='b c' \"d\\\"\" => deny message=\"x y\" retry_after=1m # c\r\n+1h set a.b cap=1\n")
	for line := range badLines {
		f.Add(line[:min(len(line), 100)])
	}
	located := regexp.MustCompile(`^s:[1-9][0-9]*: .`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("s", strings.NewReader(text))
		if err != nil {
			if !errors.Is(err, engine.ErrInvalid) || !located.MatchString(err.Error()) {
				t.Fatalf("bad error: %v", err)
			}
			return
		}
		var now engine.Duration
		for _, st := range s.steps {
			if st.at.sinceStart < now || st.repeats < 1 || len(st.args) == 0 {
				t.Fatalf("bad step %+v after %v", st, now)
			}
			now = st.at.sinceStart
			var quoted string
			for _, arg := range st.args {
				quoted += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
			}
			if again, rest, err := splitWords(quoted); err != nil || rest != "" || !reflect.DeepEqual(again, st.args) {
				t.Fatalf("%q read back as %q, %v", st.args, again, err)
			}
		}
	})
}
