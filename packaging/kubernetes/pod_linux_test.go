package kubernetes

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A pod is the example's container, with folders for its volumes.
type pod struct {
	*image
	manifests
	server *exec.Cmd
	log    *bufio.Scanner
	URL    string `json:"url"`
}

func newPod(t *testing.T) *pod {
	p := &pod{image: buildImage(t), manifests: example(t)}
	spec := p.set.Spec.Template.Spec
	user, port := spec.SecurityContext, spec.Containers[0].Ports[0].ContainerPort
	if p.user.Uid == 0 || *user.RunAsUser != int64(p.user.Uid) || *user.FSGroup != int64(p.user.Gid) || p.getenv("SLUICE_LISTEN") != fmt.Sprint(":", port) {
		t.Fatal("the image and the pod differ in their user or port")
	}
	p.env = append(p.env, "SLUICE_LISTEN=127.0.0.1:0")
	// A mount hides what the image has, and a new volume belongs to root and the pod's group.
	for _, mount := range spec.Containers[0].VolumeMounts {
		check(t, os.RemoveAll(p.path(mount.MountPath)))
	}
	p.shell(`install -d -m 2775 -g "$2" "$1"`, p.path(p.mountOf("data")), fmt.Sprint(*user.FSGroup))
	return p
}

func (p *pod) mountOf(volume string) string {
	for _, mount := range p.set.Spec.Template.Spec.Containers[0].VolumeMounts {
		if mount.Name == volume {
			return mount.MountPath
		}
	}
	p.t.Fatalf("%s is not mounted", volume)
	return ""
}

func (p *pod) deployPolicies(old, next string) {
	p.project(p.mountOf("policies"), 0o644, map[string]string{"policies.toml": strings.Replace(p.policies.Data["policies.toml"], old, next, 1)})
}

func (p *pod) deployCallers(text string) {
	mode := *p.set.Spec.Template.Spec.Volumes[1].Secret.DefaultMode
	p.project(p.mountOf("tokens"), fs.FileMode(mode), map[string]string{"callers": text})
}

func (p *pod) start() {
	container := p.set.Spec.Template.Spec.Containers[0]
	p.server = p.command(container.Args...)
	log, err := p.server.StderrPipe()
	check(p.t, err)
	check(p.t, p.server.Start())
	p.log = bufio.NewScanner(log)
	p.await(`"msg":"serving"`)
	p.request(http.MethodGet, container.StartupProbe.HTTPGet.Path, "", http.StatusOK)
	p.request(http.MethodGet, container.ReadinessProbe.HTTPGet.Path, "", http.StatusOK)
}

func (p *pod) stop() {
	check(p.t, p.server.Process.Signal(syscall.SIGTERM))
	p.await(`"msg":"stopped"`)
	check(p.t, p.server.Wait())
}

func (p *pod) await(text string) {
	p.t.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = p.server.Process.Kill() }).Stop()
	for p.log.Scan() {
		p.t.Log(p.log.Text())
		_ = json.Unmarshal(p.log.Bytes(), p) // a failure to start is plain text
		if strings.Contains(p.log.Text(), text) {
			return
		}
	}
	p.t.Fatalf("the log lacks %s", text)
}

func (p *pod) request(method, path, token string, want int) {
	p.t.Helper()
	req, err := http.NewRequest(method, p.URL+path, strings.NewReader(`{"policy":"login","attrs":{"user":"ann"}}`))
	check(p.t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	check(p.t, err)
	resp.Body.Close()
	if resp.StatusCode != want {
		p.t.Fatalf("%s gave %d, want %d", path, resp.StatusCode, want)
	}
}

// exec is kubectl exec.
func (p *pod) exec(args string, exit int, want string) {
	p.t.Helper()
	cmd := p.command(strings.Fields(args)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit || !strings.Contains(string(out), want) {
		p.t.Fatalf("%s: %v, want exit %d and %q:\n%.2000s", args, err, exit, want, out)
	}
}

func TestThePodRunsInAnEmptyRootAsNonRoot(t *testing.T) {
	p := newPod(t)
	p.deployPolicies("", "")
	p.deployCallers("shop first policies=login\n")
	p.start()
	p.request(http.MethodPost, "/v1/take", "first", http.StatusOK)
	p.request(http.MethodPost, "/v1/take", "", http.StatusUnauthorized)
	p.exec("status", 0, "read-only")
	p.exec("set usage.per-agent cap=7", 2, "nothing was changed")
	p.exec("set usage.per-agent cap=7 --dry-run", 0, "+++ b/policies.toml")
	p.exec("set usage.per-agent cap=7 --for 1h", 0, "cap")

	p.deployPolicies("cap = 5", "cap = 2")
	p.await("login.per-user: cap 5 → 2")
	p.exec("undo", 0, "usage.per-agent: cap 7")
	p.exec("history", 0, "operator")
	p.exec("backup /var/lib/sluice/copy.db", 0, "")
	p.deployCallers("shop second policies=login\n")
	p.await("the tokens have changed")
	p.request(http.MethodPost, "/v1/take", "first", http.StatusUnauthorized)
	p.stop()

	p.start()
	p.request(http.MethodPost, "/v1/take", "second", http.StatusOK)
	p.request(http.MethodPost, "/v1/take", "second", http.StatusTooManyRequests)
	p.stop()
}
