package tui

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/tui/internal/draw"
)

// model is the root. It routes and composes, and is the screens' [host].
type model struct {
	ctx     context.Context
	service admin.Service
	options Options

	width, height int
	profile       colorprofile.Profile
	background    draw.Background
	theme         *draw.Theme

	tabs []tab
	tab  int
	// drilled are the screens opened on top of the tab, the visible one last.
	drilled []screen
	dialog  dialog
	toast   *toast
	poll    poller
	past    *lookBack

	// commands gathers what the current Update has asked for.
	commands []tea.Cmd
	picture  string
}

// finished is the message of a job or timer: what is left to do in Update.
type finished func()

func newModel(ctx context.Context, service admin.Service, options Options) *model {
	return &model{ctx: ctx, service: service, options: options, theme: draw.NewTheme(colorprofile.ASCII, draw.Unknown), tabs: newTabs(), past: newLookBack()}
}

func (m *model) Init() tea.Cmd { return tea.Batch(tea.RequestBackgroundColor, m.awaitSuspendRequest) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	charted := m.past.series.answeredAt // charts that scroll are no reason to poll more often
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		if m.dialog != nil {
			m.dialog.typed(m.frame(), msg)
		}
	case finished:
		msg()
	case suspendRequested:
		m.suspend()
		m.commands = append(m.commands, m.awaitSuspendRequest)
	case pollDue:
		m.pollIfDue(msg)
		return m, m.takeCommands() // nothing on the screen has changed yet
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.refresh()
	case tea.ColorProfileMsg:
		m.profile = msg.Profile
		m.theme = draw.NewTheme(m.profile, m.background)
	case tea.BackgroundColorMsg:
		m.background = draw.Light
		if msg.IsDark() {
			m.background = draw.Dark
		}
		m.theme = draw.NewTheme(m.profile, m.background)
	case tea.ModeReportMsg:
		// This is when Bubble Tea's renderer changes its way of measuring.
		if msg.Mode == ansi.ModeUnicodeCore && (msg.Value.IsSet() || msg.Value == ansi.ModeReset) {
			draw.MeasureGraphemes()
		}
	}
	if picture := m.theme.Render(m.compose()); picture != m.picture {
		m.picture = picture
		m.poll.pictureChanged = m.poll.pictureChanged || m.past.series.answeredAt.Equal(charted)
	}
	return m, m.takeCommands()
}

func (m *model) View() tea.View { return tea.View{Content: m.picture, AltScreen: true} }

func (m *model) takeCommands() tea.Cmd {
	commands := m.commands
	m.commands = nil
	return tea.Batch(commands...)
}

func (m *model) screen() screen {
	if len(m.drilled) > 0 {
		return m.drilled[len(m.drilled)-1]
	}
	return m.tabs[m.tab].screen
}

func (m *model) frame() frame {
	return frame{
		host: m, Options: m.options, status: m.poll.status, asOf: m.poll.asOf, outage: m.poll.outage(), outages: m.poll.outages, past: m.past,
		width: m.width, height: max(m.height-len(m.header())-1, 0),
	}
}

func (m *model) compose() []draw.Line {
	f := m.frame()
	body := emptyState(f.width, f.height, "Connecting…", "")
	if !f.asOf.IsZero() {
		body = draw.Block(m.screen().draw(f), f.width, f.height)
	}
	if m.poll.stale != "" {
		body = draw.Fade(body, draw.Muted)
	}
	if m.dialog != nil {
		body = m.dialog.drawOver(f, body)
	}
	if m.toast != nil {
		lines := draw.Indent(m.toast.tone.Wrap(m.toast.text, f.width-4), 1)
		note := draw.Box{Focused: true}.Around(lines, f.width, len(lines)+2)
		body = draw.Over(body, note, 0, f.height-len(note))
	}
	return draw.Block(slices.Concat(m.header(), body, []draw.Line{footer(m.bindings(f), m.width)}), m.width, m.height)
}

func (m *model) press(msg tea.KeyPressMsg) {
	f := m.frame()
	press := msg.String()
	m.toast = nil
	switch press {
	case "ctrl+c":
		m.commands = append(m.commands, tea.Quit)
		return
	case "ctrl+z":
		m.suspend()
		return
	}
	for _, b := range m.bindings(f) {
		if slices.Contains(b.presses, press) {
			if b.disabled != "" {
				m.say(draw.Warn, b.disabled)
			} else {
				b.run(press)
			}
			return
		}
	}
	if m.dialog != nil {
		m.dialog.typed(f, msg)
	}
}

// bindings returns the keys that work now.
func (m *model) bindings(f frame) []binding {
	if m.dialog != nil {
		return inOrder(m.dialog.bindings(f))
	}
	bindings := append(m.screen().bindings(f), keyPause.does(m.togglePause),
		keyView.takes(func(press string) { m.show(int(press[0]-'1'), nil) }),
		keyHelp.does(func() { m.prompt(&help{keys: m.bindings(f)}) }),
		keyQuit.does(func() { m.commands = append(m.commands, tea.Quit) }),
	)
	if len(f.status.Limits) > 0 {
		bindings = append(bindings, keyAsk.does(func() { askForm(f, engine.Request{}) }), keyUndo.does(func() { undo(f) }))
	}
	if trials := f.status.Trials; len(trials) > 0 {
		bindings = append(bindings, confirmBinding(f, trials[0]))
	}
	if n := len(m.drilled); n > 0 {
		bindings = append(bindings, keyBack.does(func() { m.show(m.tab, m.drilled[:n-1]) }))
	}
	return inOrder(slices.DeleteFunc(bindings, func(b binding) bool { return b.changes && f.status.ReadOnly }))
}

func (m *model) show(tab int, drilled []screen) {
	m.tab = tab
	m.drilled = drilled
	if s, ok := m.screen().(interface{ enter() }); ok {
		s.enter()
	}
	m.poll.abandon()
	m.refresh()
}
