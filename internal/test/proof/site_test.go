package proof

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

var ctx = context.Background()

// token makes the tests admins of the servers that they start.
var token = rand.Text()

func scale(short, long int) int {
	if testenv.Long() {
		return long
	}
	return short
}

func key(value string) engine.Attrs { return engine.Attrs{{Name: "key", Value: value}} }

func request(policy, value string) engine.Request {
	return engine.Request{Policy: policy, Attrs: key(value), Cost: 1}
}

func set(limit, field, value string) admin.Edit {
	return admin.Edit{Op: admin.EditSet, Limit: limit, Fields: engine.Attrs{{Name: field, Value: value}}}
}

// usage returns what each limit of a policy knows of one key.
func usage(t *testing.T, l engine.Limiter, policy, value string) []engine.Verdict {
	t.Helper()
	explanation, err := l.Peek(ctx, request(policy, value))
	must.Do(t, err)
	return explanation.Limits
}

// A site is a directory with a policies file, and the place of its database.
type site struct {
	t                 *testing.T
	dir, policies, db string
}

func newSite(t *testing.T, policies string) *site {
	dir := t.TempDir()
	s := &site{t, dir, filepath.Join(dir, "policies.toml"), filepath.Join(dir, "sluice.db")}
	must.Do(t, os.WriteFile(s.policies, []byte(policies), 0o644))
	return s
}

func (s *site) open() *node.Node {
	s.t.Helper()
	n, err := attach.Embed(ctx, attach.Options{Policies: s.policies, DB: s.db})
	must.Do(s.t, err)
	s.t.Cleanup(func() { n.Close() })
	return n
}

func (s *site) read(path string) string {
	s.t.Helper()
	content, err := os.ReadFile(path)
	must.Do(s.t, err)
	return string(content)
}

// command prepares a program that runs in the site. The word sluice is the binary.
func (s *site) command(words ...string) *exec.Cmd {
	for i, word := range words {
		if word == "sluice" {
			words[i] = testenv.Binary(s.t)
		}
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = s.dir
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "SLUICE_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "SLUICE_DB="+s.db, "SLUICE_ADMIN_TOKEN="+token, "SLUICE_TOKEN="+token)
	return cmd
}

// run returns a program's output and exit code, which is -1 if it was killed.
func (s *site) run(words ...string) (string, int) {
	s.t.Helper()
	cmd := s.command(words...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || bytes.Contains(out, []byte("goroutine ")) {
		s.t.Fatalf("%v: %v\n%s", words, err, out)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// want runs a sluice command and checks its exit code and a part of its output.
func (s *site) want(code int, text, args string) {
	s.t.Helper()
	if out, got := s.run(strings.Fields("sluice " + args)...); got != code || !strings.Contains(out, text) {
		s.t.Fatalf("sluice %s: want exit %d and %q, got exit %d:\n%s", args, code, text, got, out)
	}
}

// server is a running sluice serve.
type server struct {
	*client.Client
	url string
	cmd *exec.Cmd
}

var listening = regexp.MustCompile(`127\.0\.0\.1:[1-9][0-9]*\b`)

// serve starts a server, under a command if one is given.
func (s *site) serve(under ...string) *server {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "serve.log"))
	must.Do(s.t, err)
	defer log.Close()
	srv := &server{cmd: s.command(append(under, "sluice", "serve", "--listen", "127.0.0.1:0")...)}
	srv.cmd.Stdout, srv.cmd.Stderr = log, log
	must.Do(s.t, srv.cmd.Start())
	s.t.Cleanup(srv.kill)
	testenv.Eventually(s.t, "the server listens", func() bool {
		said := s.read(log.Name())
		if strings.Contains(said, "sluice: ") {
			s.t.Fatalf("the server did not start: %s", said)
		}
		srv.url = "http://" + listening.FindString(said)
		return listening.MatchString(said)
	})
	srv.Client, err = client.New(srv.url, client.Options{Token: token, Timeout: time.Minute})
	must.Do(s.t, err)
	return srv
}

// kill is kill -9. It does nothing to a server that has ended.
func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}
