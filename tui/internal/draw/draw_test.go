package draw

import (
	"regexp"
	"testing"

	"github.com/charmbracelet/colorprofile"
)

func TestCuttingNeverSplitsAWideCharacter(t *testing.T) {
	line := Cat(Plain.Text("a長"), Bad.Text("文b"))
	for _, c := range []struct {
		got  Line
		want string
	}{
		{line.Cut(0, 2), "a "}, {line.Cut(2, 5), " 文"}, {line.Cut(4, 9), " b"},
		{line.Clip(6), "a長文b"}, {line.Clip(5), "a長 …"}, {line.Clip(4), "a長…"}, {line.Clip(0), ""},
		{Over([]Line{line}, []Line{Plain.Text("XY")}, 2, 0)[0], "a XY b"},
	} {
		if c.got.String() != c.want || c.got.Width() != Plain.Text(c.want).Width() {
			t.Errorf("got %q of width %d, want %q", c.got, c.got.Width(), c.want)
		}
	}
}

func TestGaugeIsEmptyOrFullOnlyWhenItIs(t *testing.T) {
	for fraction, want := range map[float64]string{0: "····", 0.001: "■···", 0.5: "■■··", 0.999: "■■■·", 1: "■■■■", 7: "■■■■"} {
		if got := Gauge(fraction, 4, Good).String(); got != want {
			t.Errorf("%v is %s, want %s", fraction, got, want)
		}
	}
}

func TestSelectionShowsOnEveryTerminal(t *testing.T) {
	row := []Line{Plain.Text("key").Highlight()}
	bothColours := regexp.MustCompile(`^\x1b\[38;2;[0-9;]+;48;2;[0-9;]+mkey`)
	for _, background := range []Background{Unknown, Dark, Light} {
		if got := NewTheme(colorprofile.TrueColor, background).Render(row); !bothColours.MatchString(got) {
			t.Errorf("on background %d it leaves a colour to chance: %q", background, got)
		}
		for _, profile := range []colorprofile.Profile{colorprofile.ASCII, colorprofile.ANSI} {
			if got := NewTheme(profile, background).Render(row); got != "\x1b[7mkey\x1b[m" {
				t.Errorf("with %v it is not in reverse video: %q", profile, got)
			}
		}
	}
}
