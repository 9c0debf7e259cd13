package replay

import (
	"errors"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
)

// A number is one that is not negative. It is no float, which would round
// away the difference between just before and just after a window's end.
type number struct {
	whole, billionths int64
	// rounded is set if an exponent stands for digits that were not written.
	rounded bool
}

const billion = 1_000_000_000

func (n number) isZero() bool { return n.whole == 0 && n.billionths == 0 }

// times returns the number of nanoseconds in so many units, or the most that there can be.
func (n number) times(unit int64) int64 {
	high, low := bits.Mul64(uint64(n.billionths), uint64(unit))
	fraction, _ := bits.Div64(high, low, billion)
	if n.whole >= math.MaxInt64/unit {
		return math.MaxInt64
	}
	return n.whole*unit + int64(fraction)
}

// numbers reads those of one file.
type numbers struct {
	// mark is the decimal mark, once it has been given or a number has shown it.
	mark byte
	// semicolons are set between cells where the comma is the decimal mark, and by some where it is not.
	semicolons bool
}

var (
	errNoNumber  = errors.New("is not a number of 0 or more")
	errWhichMark = errors.New("could have a decimal mark or a separator of thousands: add --decimal-mark . or --decimal-mark ,")

	// A number's whole part has no separators, or one before its last three digits, and before every two or three above them.
	numberSyntax = regexp.MustCompile(`^\+?(\d+|[1-9]\d{0,2}(?:[., '’_\x{a0}\x{202f}]\d{2,3})*[., '’_\x{a0}\x{202f}]\d{3})(?:([.,])(\d*))?(?:[eE]([+-]?\d{1,2}))?$`)
)

// read reads a number. isCount is set if it has to be whole.
func (ns *numbers) read(text string, isCount bool) (number, error) {
	n := digitsLength(text)
	switch {
	case n == len(text) && n > 0:
		return fromDigits(text, "")
	case strings.Contains(text, ":"): // a time of day need not wait for numberSyntax
		return number{}, errNoNumber
	case n > 0 && isMark(text[n]) && digitsLength(text[n+1:]) == len(text)-n-1:
		return ns.readMarked(text[:n], text[n], text[n+1:], isCount)
	}
	return ns.readInFull(text)
}

// readMarked reads digits with one point or comma among them.
func (ns *numbers) readMarked(before string, mark byte, after string, isCount bool) (number, error) {
	mayGroup := len(after) == 3 && len(before) <= 3 && before[0] != '0'
	groups := false
	switch {
	case !mayGroup:
		ns.learn(mark)
	case ns.mark != 0:
		groups = mark != ns.mark
	case !ns.semicolons:
		groups = mark == ','
	case isCount && after != "000":
		groups = true
		ns.learn(otherMark(mark))
	case isCount || mark == '.':
		return number{}, errWhichMark
	}
	if groups {
		return fromDigits(before+after, "")
	}
	return fromDigits(before, after)
}

// readInFull reads a number with a sign, an exponent or several separators.
func (ns *numbers) readInFull(text string) (number, error) {
	parts := numberSyntax.FindStringSubmatch(text)
	if parts == nil {
		return number{}, errNoNumber
	}
	whole, mark, fraction := parts[1], parts[2], parts[3]
	switch {
	case mark != "" && strings.Contains(whole, mark):
		return number{}, errNoNumber
	case mark != "":
		ns.learn(mark[0])
	case strings.ContainsAny(whole, ".,"):
		ns.learn(otherMark(whole[strings.IndexAny(whole, ".,")]))
	}
	whole = strings.Map(func(c rune) rune {
		if c < '0' || c > '9' {
			return -1
		}
		return c
	}, whole)
	exponent, _ := strconv.Atoi(parts[4])
	padding := strings.Repeat("0", max(exponent, -exponent))
	all := padding + whole + fraction + padding
	point := len(padding) + len(whole) + exponent
	n, err := fromDigits(all[:point], all[point:])
	n.rounded = exponent > len(fraction)
	return n, err
}

func (ns *numbers) learn(mark byte) {
	if ns.mark == 0 {
		ns.mark = mark
	}
}

func fromDigits(whole, fraction string) (n number, err error) {
	n.whole, err = strconv.ParseInt(whole, 10, 64)
	if err != nil {
		return n, errors.New("is too large")
	}
	for i, place := 0, int64(billion/10); i < len(fraction) && place > 0; i, place = i+1, place/10 {
		n.billionths += int64(fraction[i]-'0') * place
	}
	return n, nil
}

func isMark(c byte) bool { return c == '.' || c == ',' }

func otherMark(mark byte) byte { return '.' + ',' - mark }

func digitsLength(text string) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}
