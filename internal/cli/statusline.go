package cli

import (
	"fmt"
	"io"

	"github.com/charmbracelet/x/ansi"
)

// A statusLine tells a person what a slow command is doing, and leaves no trace.
type statusLine struct {
	terminal io.Writer
	shown    bool
}

// statusLine writes to standard error only if that is a terminal.
func (a *app) statusLine() *statusLine {
	if isTerminal(a.Stderr) {
		return &statusLine{terminal: a.Stderr}
	}
	return &statusLine{terminal: io.Discard}
}

func (s *statusLine) set(text string) {
	// A line that wrapped could not be erased again.
	fmt.Fprint(s.terminal, "\r", ansi.EraseLineRight, ansi.ResetModeAutoWrap, text, ansi.SetModeAutoWrap)
	s.shown = true
}

func (s *statusLine) clear() {
	if s.shown {
		fmt.Fprint(s.terminal, "\r", ansi.EraseLineRight)
	}
	s.shown = false
}
