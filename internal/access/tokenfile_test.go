package access_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/test/must"
)

func readTokens(t *testing.T, text string) ([]access.Token, error) {
	path := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return access.ReadTokens(path)
}

func TestTokenFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"a\nb", "a\r\nb\r\n", "a\rb\r", "\ufeffa\nb\n", "# old\n \t a\n\n# new\nb\n\n", "\xff\xfea\x00\r\x00\n\x00b\x00",
	} {
		if got, err := readTokens(t, text); err != nil || !reflect.DeepEqual(got, []access.Token{{Secret: "a"}, {Secret: "b"}}) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestErrorsNeverShowAToken(t *testing.T) {
	refused := func(_ []access.Token, err error) {
		t.Helper()
		if !errors.Is(err, engine.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
	for _, text := range []string{
		"", "\n", "# hunter2", "Bearer hunter2", "hunter2\x00", "“hunter2”", strings.Repeat("hunter2", 10_000),
		"hunter2hunter2hunter2 ann", "hunter2 policies=a", "hunter2 Policy=a", "ann: hunter2", "ann = hunter2", "ann lee hunter2", `"ann" hunter2`,
		"ann hunter2 llm", "ann hunter2 policies=", "ann hunter2 policies=a,", "ann hunter2 policies=a b", "ann hunter2 policies=*", "ann hunter2 policies=llm.tokens",
		"ann #hunter2", "ann #hunter2 policies=a", "ann hunter2\n  policies=a", // none may leave a token that anyone can guess
	} {
		refused(readTokens(t, text))
	}
	refused(access.ReadTokens(filepath.Join(t.TempDir(), "hunter2"))) // the token in the place of its file
}

func TestALineMayHaveANameAndPolicies(t *testing.T) {
	got, err := readTokens(t, "a#b== # as before\r\nzoë@example.com\ts1\n  ci   s2  policies=llm, größe #why\n")
	want := []access.Token{
		{Secret: "a#b=="}, {Name: "zoë@example.com", Secret: "s1"}, {Name: "ci", Secret: "s2", Policies: []string{"llm", "größe"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = readTokens(t, "# all\r\n\r\nann lee s1\r\n")
	must.Fail(t, err, engine.ErrInvalid, "line 3")
}

func TestTokensMustNotContradictEachOther(t *testing.T) {
	ann, held := access.Token{Name: "ann", Secret: "s"}, access.Token{Name: "ann", Secret: "s", Policies: []string{"llm"}}
	check := func(tokens access.Tokens) error { return tokens.Check(&net.TCPAddr{}) }
	must.Do(t, check(access.Tokens{Admin: []access.Token{ann, ann, {Name: "ann", Secret: "next"}}}))
	must.Fail(t, check(access.Tokens{Admin: []access.Token{ann, {Name: "bob", Secret: "s"}}}), engine.ErrInvalid, "listed twice")
	must.Fail(t, check(access.Tokens{Caller: []access.Token{held, ann}}), engine.ErrInvalid, "listed twice")
	must.Fail(t, check(access.Tokens{Admin: []access.Token{held}}), engine.ErrInvalid, "only a caller's")
}

func TestANameNeverBecomesItsMissingToken(t *testing.T) {
	for _, name := range []string{"shop", "administrator", "administrator@example.com", "payments-service-eu-west-1"} {
		for _, layout := range []string{"\nNAME \n", "\nNAME\t\r\n", "\nNAME  # all policies", "ci s1\nNAME", "\nNAME\nci s1"} {
			_, err := readTokens(t, strings.ReplaceAll(layout, "NAME", name))
			must.Fail(t, err, engine.ErrInvalid, "line 2: it reads like a name whose token is missing")
		}
	}
	for _, secret := range []string{"41e9c7b05d2a4f83968b1a7e3c5d0f26", "0b1f6c52-7d3e-4a89-9c41-5e2f8a7d6b30", "q+7/Zk0=", "xKfQ-bTmWzLpRvNcHd_J"} {
		got, err := readTokens(t, secret+" \r\nci s1\n")
		if err != nil || got[0].Secret != secret {
			t.Errorf("%s gave %q, %v", secret, got, err)
		}
	}
}
