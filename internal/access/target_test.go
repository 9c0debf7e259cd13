package access_test

import (
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/access"
)

func TestSpellingsOfOnePath(t *testing.T) {
	for want, targets := range map[string][]string{
		"/login": {
			"/login", "//login", "/x/../login", "/%6cogin", "/%6Cogin", "/login/", "/./login/.", "/../../login", "/x/%2e%2E/login",
			"/x%2f..%2flogin", "/login?next=/../x", "/login#/../x", "/login?a=%zz", "/%zz/../login", "login",
			"http://app.example.com/login", "HTTPS://app.example.com:443//login?x", "http:/login", "x:/login", "http:///login",
			"/login;jsessionid=1", "/;a/login", "/login%3Ba", `/\login`, "/%5clogin",
		},
		"/":              {"/", "//", "/?x", "/x/..", "http://app.example.com", "http://app.example.com?x=/login"},
		"/Login":         {"/Login"},
		"/login?":        {"/login%3F"},
		"/%256cogin":     {"/%256cogin"},
		"/100%25":        {"/100%", "/100%25"},
		"/%25+1%254":     {"/%+1%4"},
		"/größe a":       {"/gr%C3%B6%c3%9fe%20a", "/größe%20a"},
		"/caf%E9":        {"/caf%e9", "/caf\xe9"},
		"/%00%0A%1B":     {"/%00%0a\x1b"},
		"/go/http:/else": {"/go/http://else", "go/http://else"},
		"*":              {"*"},
		"":               {"", "?x"},
	} {
		for _, target := range targets {
			if got := access.Path(target); got != want {
				t.Errorf("%q gives %q, want %q", target, got, want)
			}
		}
	}
}

func TestPathsThatServersReadDifferently(t *testing.T) {
	for want, targets := range map[bool][]string{
		true: {
			"/x/..;/login", `/x\..\login`, `/a\b/../login`, "/a%5Cb/../login", "/x;%2f..%2flogin", "/api/;/../login", "/api/..;",
			"/api/files/%2e%2e%5C..%5Cx", "/login;a=%2Fb", "/;%2flogin",
		},
		false: {"/x/../login", "/login;a=1", `/a\b`, "/range/1..5;a", "/x/../login?a=;", "/a;b?next=/../x", "", "*"},
	} {
		for _, target := range targets {
			if got := access.IsAmbiguousPath(target); got != want {
				t.Errorf("%q gives %t", target, got)
			}
		}
	}
}

func TestAPathIsTextThatLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", ".", "..", "%", "25", "2f", "a", "é", "\xc3", "\n", "?", "\ufffd", "\u0085"}
	for range 5000 {
		meant := "/"
		for range random.IntN(10) {
			meant += pieces[random.IntN(len(pieces))]
		}
		got := access.Path((&url.URL{Path: meant}).EscapedPath())
		decoded, err := url.PathUnescape(got)
		if err != nil || decoded != path.Clean(meant) || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("%q gives %q", meant, got)
		}
	}
}

func TestSpellingsOfAHostOrMethod(t *testing.T) {
	for host, want := range map[string]string{
		"App.Example.com.:8443": "app.example.com", "app.example.com:": "app.example.com", "192.0.2.1:80": "192.0.2.1",
		"[2001:DB8::1]:443": "[2001:db8::1]", "[2001:db8::1]": "[2001:db8::1]",
	} {
		if got := access.Host(host); got != want {
			t.Errorf("%q gives %q, want %q", host, got, want)
		}
	}
	for method, want := range map[string]string{"post": "POST", "M-Search": "M-SEARCH", `\x16\x03`: `\x16\x03`} {
		if got := access.Method(method); got != want {
			t.Errorf("%q gives %q, want %q", method, got, want)
		}
	}
}
