// Screenshots builds sluice, runs its demo in tmux, and paints the pictures in
// this folder, in about six minutes. It needs Debian's tmux and fonts-dejavu-core,
// and -h lists its flags. From the root:
//
//	go run -C screenshots .
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"
)

// A scene is keys to press, as tmux names them, and text that shows they have had their effect.
type scene struct {
	keys  []string
	shows string
	// picture names the file to paint, if any.
	picture string
}

// pastScenes come before the warm-up, whose traffic would dwarf that of the day before.
var pastScenes = []scene{
	{nil, "crawler-7", ""},
	{[]string{"6", "t", "t", "@", "5h20m", "Enter"}, "Who was denied", "lookback"},
	{[]string{"Enter"}, "as it was then", "past"},
	{[]string{"Escape", "Escape", "T", "T", "1"}, "crawler-7", ""},
}

var scenes = []scene{
	{[]string{"2"}, "resets", "windows"},
	{[]string{"3"}, "next opening", "rings"},
	{[]string{"4"}, "ready in", "cooldowns"},
	{[]string{"5"}, "Leases of", "slots"},
	{[]string{"9"}, "at this pace", "quotas"},
	{[]string{"6"}, "one noisy key", "denials"},
	{[]string{"3", "Enter"}, "Recent decisions", "explain"},
	{[]string{"Escape", "Tab", "Enter"}, "Banned until", "ban"},
	{[]string{"Escape", "Tab"}, "inv-2041", ""},
	{[]string{"1", "g"}, "1,000 FULL  5s", "overview"}, // near the end of a window, when the gauges are full
	{[]string{"e", "500", "BTab", "cost review"}, "newly limited", "edit"},
	{[]string{"Enter"}, "✓", ""},
	{[]string{"b", "15m", "Tab", "retry loop, owner paged", "Enter"}, "BLOCKED", ""},
	{[]string{"3", "r", "y"}, "✓", ""},
	{[]string{"4", "e", "10s", "BTab", "BTab", "10m", "Tab", "checkout complaints", "Enter"}, "TRIAL", ""},
	{[]string{"7"}, "agent=acme", "limits"},
	{[]string{"u"}, "$ sluice undo", ""},
	{[]string{"y"}, "✓", ""},
	{[]string{"8"}, "undone", ""},
	{[]string{"j", "j", "j", "j"}, "+cap = 500", "history"},
}

func main() {
	log.SetFlags(0)
	s := recorder{}
	flag.IntVar(&s.width, "width", 120, "columns of the terminal")
	flag.IntVar(&s.height, "height", 36, "rows of the terminal")
	flag.BoolVar(&s.light, "light", false, "use a light background")
	flag.DurationVar(&s.warmUp, "warm-up", 4*time.Minute+48*time.Second, "how long the demo runs before the pictures of the present, which fills their charts")
	flag.StringVar(&s.out, "out", ".", "the folder for the pictures")
	flag.StringVar(&s.fonts, "fonts", "/usr/share/fonts/truetype/dejavu", "the folder of DejaVu Sans Mono")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := s.shoot(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

type recorder struct {
	width, height int
	light         bool
	warmUp        time.Duration
	out, fonts    string
	// dir holds the binary, and the socket of a tmux server of our own.
	dir string
}

func (s *recorder) shoot(ctx context.Context) error {
	painter, err := newPainter(s.fonts, s.light)
	if err != nil {
		return err
	}
	s.dir, err = os.MkdirTemp("", "sluice-screenshots-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	binary := filepath.Join(s.dir, "sluice")
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", binary, ".").CombinedOutput(); err != nil {
		return fmt.Errorf("building sluice: %w\n%s", err, out)
	}
	// tmux answers the program's question about the background from window-style.
	if _, err := s.tmux("start-server", ";", "set", "-g", "status", "off", ";", "set", "-g", "window-style", "bg="+painter.backgroundHex(), ";",
		"new-session", "-d", "-x", fmt.Sprint(s.width), "-y", fmt.Sprint(s.height),
		"env", "-u", "TMUX", "TERM=xterm-256color", "COLORTERM=truecolor", binary, "demo"); err != nil {
		return err
	}
	defer s.tmux("kill-server") //nolint:errcheck // it is gone already if the demo has ended
	warm := time.After(s.warmUp)
	// Painting takes time, and the demo does not wait.
	screens := map[string]string{}
	if err := s.playAll(ctx, pastScenes, screens); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-warm:
	}
	if err := s.playAll(ctx, scenes, screens); err != nil {
		return err
	}
	delete(screens, "")
	for name, screen := range screens {
		if err := painter.save(filepath.Join(s.out, name+".png"), screen, s.width, s.height); err != nil {
			return err
		}
	}
	return nil
}

func (s *recorder) playAll(ctx context.Context, scenes []scene, screens map[string]string) (err error) {
	for _, scene := range scenes {
		screens[scene.picture], err = s.play(ctx, scene)
		if err != nil {
			return err
		}
	}
	return nil
}

// play returns the screen, with its colours, once the scene has settled.
func (s *recorder) play(ctx context.Context, scene scene) (string, error) {
	const settle, patience = 300 * time.Millisecond, 70 * time.Second
	for _, key := range scene.keys {
		if _, err := s.tmux("send-keys", key); err != nil {
			return "", err
		}
		time.Sleep(settle)
	}
	for start := time.Now(); ctx.Err() == nil; time.Sleep(settle) {
		switch text, err := s.tmux("capture-pane", "-p"); {
		case err != nil:
			return "", err
		case strings.Contains(text, scene.shows):
			return s.tmux("capture-pane", "-p", "-e", "-N")
		case time.Since(start) > patience:
			return "", fmt.Errorf("after %q the screen does not show %q:\n%s", scene.keys, scene.shows, text)
		}
	}
	return "", ctx.Err()
}

func (s *recorder) tmux(args ...string) (string, error) {
	out, err := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(s.dir, "tmux")}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("tmux %s: %w: %s", args[0], err, out)
	}
	return string(out), nil
}
