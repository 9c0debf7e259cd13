package tui

import (
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/show"
	"github.com/sluice/sluice/tui/internal/draw"
)

// takeoverBanner shows a takeover for a minute, and one that failed for longer. t may be nil.
func takeoverBanner(t *admin.Takeover, banner func(tone draw.Tone, label, text string)) {
	switch {
	case t != nil && t.Error != "" && t.Ago < 10*engine.Minute:
		banner(draw.Alarm, "UPGRADE FAILED", show.Takeover(*t))
	case t != nil && t.Ago < engine.Minute:
		banner(draw.Notice, "UPGRADED", show.Takeover(*t))
	}
}
