package access

import (
	"cmp"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/engine"
)

const maxTokenFileBytes = 64 << 10

// ReadTokens reads a file of tokens, one to a line.
func ReadTokens(path string) ([]Token, error) {
	file, err := os.Open(path)
	if err != nil {
		// Someone who gave the token itself by mistake must not find it in a
		// log, so the path is left out.
		return nil, engine.Errorf(engine.ErrInvalid, "cannot open the token file: %v", errors.Unwrap(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTokenFileBytes+1))
	switch {
	case err != nil:
		return nil, engine.Errorf(engine.ErrInvalid, "cannot read the token file: %v", err)
	case len(text) > maxTokenFileBytes:
		return nil, engine.Errorf(engine.ErrInvalid, "%s is larger than 64 KiB, so it is no token file", path)
	}
	return ParseTokens(path, string(text))
}

// ParseTokens reads at least one token. A line is TOKEN, NAME TOKEN or NAME TOKEN policies=a,b,
// and a word that starts with # begins a comment. Its errors name the source and the line, never a word of it.
func ParseTokens(source, text string) ([]Token, error) {
	var tokens []Token
	// loneName is the first line with nothing but a word that reads like a name.
	loneName := 0
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		words := strings.Fields(line)
		if len(words) == 0 || startsComment(words[0]) {
			continue
		}
		token, err := parseLine(words)
		if err != nil {
			return nil, engine.Errorf(engine.ErrInvalid, "%s, line %d: %v", source, i+1, err)
		}
		if token.Name == "" && readsLikeName(token.Secret) {
			if !strings.HasSuffix(line, token.Secret) || len(words) > 1 { // as from echo "shop $UNSET"
				return nil, lacksToken(source, i+1)
			}
			loneName = cmp.Or(loneName, i+1)
		}
		tokens = append(tokens, token)
	}
	// In a file without names, any word is a token.
	if loneName > 0 && slices.ContainsFunc(tokens, func(t Token) bool { return t.Name != "" }) {
		return nil, lacksToken(source, loneName)
	}
	if len(tokens) == 0 {
		return nil, engine.Errorf(engine.ErrInvalid, "%s holds no token", source)
	}
	return tokens, nil
}

func lacksToken(source string, line int) error {
	return engine.Errorf(engine.ErrInvalid, "%s, line %d: it reads like a name whose token is missing: write NAME TOKEN, also if that word is the token", source, line)
}

func readsLikeName(word string) bool {
	return validName.MatchString(word) && (len(word) < longName || strings.Contains(word, "@") || !longRun.MatchString(word))
}

var (
	// A bound on the length here would take milliseconds to compile, at every start.
	validName   = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_./@+-]*$`)
	validPolicy = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_:/@+-]*$`)
	// likePolicies also finds a misspelt list, which must not become a token that anyone can guess.
	likePolicies = regexp.MustCompile(`(?i)^polic(y|ies)([=:]|$)`)
	// longRun is in every UUID and nearly every random token, and in few names made of words.
	longRun = regexp.MustCompile(`[0-9A-Za-z]{12}`)

	errLine = errors.New("write TOKEN, NAME TOKEN or NAME TOKEN policies=a,b")
)

// longName is a length that names rarely reach, and tokens usually do.
const longName = 20

const maxNameLetters = 64

func startsComment(word string) bool { return word[0] == '#' }

func parseLine(words []string) (Token, error) {
	if len(words) > 1 && startsComment(words[1]) && strings.Trim(words[1], "#") != "" {
		// If that is a token and were dropped as a comment, its name would become the token.
		return Token{}, errors.New("a token cannot start with #, and a comment here needs a space after its #")
	}
	if comment := slices.IndexFunc(words, startsComment); comment >= 0 {
		words = words[:comment]
	}
	if len(words) == 1 {
		return Token{Secret: words[0]}, checkSecret(words[0])
	}
	token := Token{Name: words[0], Secret: words[1]}
	switch {
	case strings.EqualFold(token.Name, "Bearer") || likePolicies.MatchString(token.Secret):
		return Token{}, errLine
	case !validName.MatchString(token.Name) || utf8.RuneCountInString(token.Name) > maxNameLetters:
		return Token{}, errors.New("the first of several words is the token's name: use up to 64 letters, digits and . _ - @ + /")
	case len(token.Name) >= longName && len(token.Name) > len(token.Secret):
		// The history would show the secret, and the name would open the door.
		return Token{}, errors.New("the name is longer than the token, as if they were swapped: write NAME TOKEN, or make a longer token")
	}
	if len(words) > 2 {
		list, isList := strings.CutPrefix(strings.Join(words[2:], " "), "policies=")
		if !isList {
			return Token{}, errLine
		}
		for policy := range strings.SplitSeq(list, ",") {
			policy = strings.TrimSpace(policy)
			if !validPolicy.MatchString(policy) {
				return Token{}, errors.New("policies= takes whole names of policies with commas between them, and no limits, patterns or quotes")
			}
			token.Policies = append(token.Policies, policy)
		}
	}
	return token, checkSecret(token.Secret)
}

// checkSecret tells whether the word is a secret, and a header can carry it.
func checkSecret(secret string) error {
	if strings.HasPrefix(secret, "policies=") { // the end of a line that was wrapped, or whose variables were unset
		return errLine
	}
	if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("a token is one word of printable ASCII")
	}
	return nil
}
