package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// A screen fills the space between the header and the footer.
type screen interface {
	// load returns the query for what the screen shows now.
	load(f frame) query
	bindings(f frame) []binding
	draw(f frame) []draw.Line
}

// A dialog takes the keyboard from the screen under it.
type dialog interface {
	bindings(f frame) []binding
	// typed gets the keys and pastes that no binding took.
	typed(f frame, msg tea.Msg)
	drawOver(f frame, under []draw.Line) []draw.Line
}

// A query runs in the background and must not touch its screen. The function
// that it returns may: it runs in Update, unless the reply has become stale.
type query func(ctx context.Context, service admin.Service) (keep func(), err error)

// A job is like a query, but runs once and handles its own errors.
type job func(ctx context.Context, service admin.Service) (finish func())

// A frame is what a screen or dialog is given to work with.
type frame struct {
	host
	Options
	status admin.Status
	// asOf is when the status was read.
	asOf time.Time
	// outage says why the present rates tell nothing of the callers, if they do not.
	outage string
	// outages are the times in which this view has seen no server.
	outages       []stretch
	past          *lookBack
	width, height int
}

func (f frame) limit(name string) (admin.LimitStatus, bool) {
	return find(f.status.Limits, func(l admin.LimitStatus) bool { return l.Name == name })
}

// ofThisNode labels a figure of traffic that leaves out that of other nodes.
func (f frame) ofThisNode(label string) string {
	if f.status.Node != "" && !f.status.AllNodes {
		return label + " on this node"
	}
	return label
}

// all makes one query of several.
func all(queries ...query) query {
	return func(ctx context.Context, service admin.Service) (func(), error) {
		keeps := make([]func(), len(queries))
		for i, q := range queries {
			var err error
			keeps[i], err = q(ctx, service)
			if err != nil {
				return nil, err
			}
		}
		return func() {
			for _, keep := range keeps {
				keep()
			}
		}, nil
	}
}
