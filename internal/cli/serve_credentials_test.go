//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice/sluice/internal/test/must"
)

// publish puts the named files in a new folder and points ..data at it, as the kubelet updates a secret.
func (m *machine) publish(names ...string) {
	folder := must.Get(os.MkdirTemp(m.dir, "..version"))
	for _, name := range names {
		m.check(os.WriteFile(filepath.Join(folder, name), must.Get(os.ReadFile(filepath.Join(m.dir, name))), 0o400))
	}
	m.check(os.Symlink(folder, filepath.Join(m.dir, "..next")))
	m.check(os.Rename(filepath.Join(m.dir, "..next"), filepath.Join(m.dir, "..data")))
}

func TestCredentialsFollowTheirFiles(t *testing.T) {
	m := newMachine(t)
	files := []string{"admins", "cert.pem", "key.pem"}
	m.certify()
	m.write("admins", []byte("olga first\n"))
	m.publish(files...)
	s := m.serve("--admin-token-file ..data/admins --tls-cert ..data/cert.pem --tls-key ..data/key.pem")
	as := func(token string, exit int, want string) {
		t.Helper()
		m.env = []string{"SSL_CERT_FILE=cert.pem", "SLUICE_TOKEN=" + token, "SUDO_USER=ann"}
		m.run(exit, "reset usage.per-agent --all --server "+s.URL, want)
	}
	as("first", 0, "")
	m.run(0, "history", `olga via 127.0.0.1 as "ann"`)

	m.certify()
	m.write("admins", []byte("olga lee second\n"))
	m.publish(files...)
	s.await("the certificate has changed")
	s.awaitAny("stay in force")
	as("first", 0, "")
	m.run(0, "status", "CREDENTIALS NOT APPLIED", "line 1")

	m.write("key.pem", []byte("half a key"))
	m.write("admins", []byte("olga second\n"))
	m.publish(files...)
	s.await("the tokens have changed")
	s.awaitAny("--tls-key")
	as("first", 2, "not one of this server's")
	as("second", 0, "")
	m.run(0, "status", "CREDENTIALS NOT APPLIED", "--tls-key")

	m.certify()
	m.publish(files...)
	s.await("the certificate has changed")
	as("second", 0, "")
	if status := m.run(0, "status"); strings.Contains(status, "NOT APPLIED") {
		t.Error(status)
	}
}

// awaitAny is await for a line that may have come already.
func (d *daemon) awaitAny(text string) {
	if !strings.Contains(d.output.String(), text) {
		d.await(text)
	}
}

func TestATokenIsHeldToItsDomains(t *testing.T) {
	m := newEnvoyMachine(t)
	m.write("callers", []byte("gateway first policies=edge\nshop second policies=llm\n"))
	s := m.serve("--envoy-listen 127.0.0.1:0 --caller-token-file callers")
	s.gateway(insecure.NewCredentials(), "first").asks("OK", "edge", entry("org=acme"))
	s.gateway(insecure.NewCredentials(), "first").asks("PermissionDenied", "unknown", entry("org=acme"))
	s.gateway(insecure.NewCredentials(), "second").asks("PermissionDenied", "edge", entry("org=acme"))
	m.run(0, "status", "1 allowed", `may not use policy "edge"`)
}
