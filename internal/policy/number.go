package policy

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
)

// Counts are shown as 1,000, so they can be typed that way too.
var wholeNumber = regexp.MustCompile(`^\+?([0-9]+(_[0-9]+)*|[1-9][0-9]{0,2}(,[0-9]{3})+)$`)

// parseNumber does what counts and durations have in common.
func parseNumber[N ~int64](name, text string, parse func(name, text string) (N, error)) (N, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return 0, nil
	case len(text) > 80:
		return 0, fieldError(name, "%s is too long to be a number", name)
	case strings.HasPrefix(text, "-"):
		return 0, fieldError(name, "%s cannot be negative", name)
	}
	return parse(name, text)
}

func parseDuration(name, text string) (engine.Duration, error) {
	d, err := engine.ParseDuration(text)
	if err != nil {
		return 0, fieldError(name, "%s: %v", name, err)
	}
	return d, nil
}

func parseCount(name, text string) (int64, error) {
	if !wholeNumber.MatchString(text) {
		return 0, fieldError(name, "%s must be a whole number such as 1000, not %q", name, text)
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(strings.ReplaceAll(text, ",", ""), "_", ""), 10, 64)
	if err != nil {
		return 0, fieldError(name, "%s is too large: the most is %d", name, n)
	}
	return n, nil
}

// parsePercent needs the sign, since 0.8 or 80 alone could mean a share, a percentage or a count.
func parsePercent(name, text string) (engine.Percent, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
	if number == "" && !hasSign || number == "0" {
		return 0, nil
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !hasSign {
		return 0, fieldError(name, `%s is a share of the cap, with its percent sign, such as "80%%", not %.40q`, name, text)
	}
	return engine.Percent(n), nil
}
