package kubernetes

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// An image is what the Dockerfile describes, made in a folder with no container engine.
type image struct {
	t          *testing.T
	root       string
	env        []string
	entrypoint []string
	user       syscall.Credential
}

// buildImage runs the first stage's commands on this machine, and follows the instructions of the second.
func buildImage(t *testing.T) *image {
	if os.Geteuid() != 0 && os.Getenv("SLUICE_TEST_NO_SKIP") == "" {
		t.Skip("only root can start a process in another root")
	}
	im, out := &image{t: t, root: t.TempDir()}, t.TempDir()
	check(t, os.Chmod(im.root, 0o755))
	dockerfile := strings.NewReplacer("\\\n", "", "/out/", out+"/").Replace(read(t, "../Dockerfile"))
	for line := range strings.Lines(dockerfile) {
		instruction, arguments, _ := strings.Cut(strings.TrimSpace(line), " ")
		var err error
		switch {
		case instruction == "RUN" && arguments != "go mod download":
			im.shell(arguments)
		case instruction == "COPY" && strings.HasPrefix(arguments, "--from=build "):
			im.copy(strings.Fields(arguments)[1:])
		case instruction == "ENV":
			im.env = append(im.env, strings.Fields(arguments)...)
		case instruction == "USER":
			_, err = fmt.Sscanf(arguments, "%d:%d", &im.user.Uid, &im.user.Gid)
		case instruction == "ENTRYPOINT":
			err = json.Unmarshal([]byte(arguments), &im.entrypoint)
		}
		check(t, err)
	}
	return im
}

func (im *image) shell(script string, args ...string) {
	cmd := exec.Command("sh", append([]string{"-ec", "umask 022; " + script, "sh"}, args...)...)
	cmd.Dir = "../.."
	if out, err := cmd.CombinedOutput(); err != nil {
		im.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (im *image) copy(words []string) {
	owner, isGiven := strings.CutPrefix(words[0], "--chown=")
	if isGiven {
		words = words[1:]
	} else {
		owner = "0:0"
	}
	im.shell(`mkdir -p "$2"; cp -R "$1/." "$2"; chown -R "$3" "$2"`, words[0], im.path(words[1]), owner)
}

func (im *image) path(inside string) string { return filepath.Join(im.root, inside) }

func (im *image) getenv(name string) string {
	for _, pair := range im.env {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// command sees nothing but the image: not even /proc, /dev or /tmp.
func (im *image) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(im.t.Context(), filepath.Join(im.getenv("PATH"), im.entrypoint[0]), args...)
	cmd.Dir = "/"
	cmd.Env = im.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: im.root, Credential: &im.user}
	return cmd
}

// project updates a ConfigMap's or a secret's volume as the kubelet does, by swapping one link.
func (im *image) project(folder string, mode fs.FileMode, files map[string]string) {
	folder = im.path(folder)
	im.shell(`mkdir -p "$1"`, folder)
	version, err := os.MkdirTemp(folder, "..version")
	check(im.t, err)
	check(im.t, os.Chmod(version, 0o755))
	for name, text := range files {
		check(im.t, os.WriteFile(filepath.Join(version, name), []byte(text), mode))
		check(im.t, os.Chown(filepath.Join(version, name), 0, int(im.user.Gid)))
		if _, err := os.Lstat(filepath.Join(folder, name)); err != nil {
			check(im.t, os.Symlink(filepath.Join("..data", name), filepath.Join(folder, name)))
		}
	}
	check(im.t, os.Symlink(filepath.Base(version), filepath.Join(folder, "..next")))
	check(im.t, os.Rename(filepath.Join(folder, "..next"), filepath.Join(folder, "..data")))
}
