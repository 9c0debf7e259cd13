package tui

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A command is the command line that does what a form or question would.
type command struct {
	// words has a flag and its value as one, so that they stay on one line.
	words []string
	// limiterFlags lead to this limiter.
	limiterFlags []string
	// untypable is set if a word holds a NUL, which no argument can.
	untypable bool
}

func newCommand(f frame, words ...string) command {
	c := command{words: []string{"sluice"}}
	for _, word := range words {
		c.words = append(c.words, c.quote(word))
	}
	for _, word := range f.Flags {
		c.limiterFlags = append(c.limiterFlags, c.quote(word))
	}
	return c
}

func (c *command) quote(word string) string {
	c.untypable = c.untypable || strings.ContainsRune(word, 0)
	return show.Word(word)
}

// attrs adds name=value arguments.
func (c command) attrs(attrs engine.Attrs) command { return c.pairs(attrs, "=") }

// like adds name~=pattern arguments.
func (c command) like(patterns engine.Attrs) command { return c.pairs(patterns, "~=") }

func (c command) pairs(attrs engine.Attrs, sign string) command {
	for _, attr := range attrs {
		word := c.quote(attr.Name) + sign + c.quote(attr.Value)
		c.words = append(c.words, word)
	}
	return c
}

// request adds a call's policy, attributes and costs.
func (c command) request(r engine.Request) command {
	policy := c.quote(r.Policy)
	c.words = append(c.words, policy)
	c = c.attrs(r.Attrs)
	if r.Cost > 1 {
		c = c.flag("cost", strconv.FormatInt(r.Cost, 10))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Costs)) {
		word := c.quote(name) + "=" + strconv.FormatInt(r.Costs[name], 10)
		c.words = append(c.words, "--cost "+word)
	}
	return c
}

// operand adds a last argument that came from a stranger, and so may look like a flag.
func (c command) operand(word string) command {
	if strings.HasPrefix(word, "-") {
		c.words = slices.Concat(c.words, c.limiterFlags, []string{"--"})
		c.limiterFlags = nil
	}
	word = c.quote(word)
	c.words = append(c.words, word)
	return c
}

// flag adds a flag, unless its value is empty.
func (c command) flag(name, value string) command {
	if value != "" {
		word := c.quote(value)
		c.words = append(c.words, "--"+strings.ReplaceAll(name, "_", "-")+" "+word)
	}
	return c
}

// when adds a flag without a value, if on.
func (c command) when(on bool, name string) command {
	if on {
		c.words = append(c.words, "--"+name)
	}
	return c
}

// String is empty if the command cannot be typed.
func (c command) String() string {
	if c.untypable {
		return ""
	}
	return strings.Join(slices.Concat(c.words, c.limiterFlags), " ")
}

func commandLines(c command, width int) []draw.Line {
	if c.String() == "" {
		return nil
	}
	// Lines may break only between words, or a flag would lose its dashes.
	words := linesOf(c.words, draw.Cool.Text)
	lines := []draw.Line{draw.Muted.Text("$")}
	for i, word := range append(words, draw.Muted.Text(strings.Join(c.limiterFlags, " "))) {
		if last := lines[len(lines)-1]; last.Width()+1+word.Width() > width && i > 0 && word != nil {
			lines = append(lines, draw.Space(1))
		}
		lines[len(lines)-1] = draw.Words(lines[len(lines)-1], word)
	}
	return lines
}
