package credentials_test

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/access/credentials"
	"github.com/sluice/sluice/internal/test/must"
)

func TestAFaultInOneFileDoesNotKeepAnothersRevokedToken(t *testing.T) {
	dir := t.TempDir()
	from := credentials.Sources{
		ViewerFile: filepath.Join(dir, "viewer"), AdminFile: filepath.Join(dir, "admin"),
		Getenv: func(string) string { return "" }, Addresses: []*net.TCPAddr{{}},
	}
	write := func(viewer, admin string) {
		must.Do(t, os.WriteFile(from.ViewerFile, []byte(viewer), 0o600))
		must.Do(t, os.WriteFile(from.AdminFile, []byte(admin), 0o600))
	}
	write("v1", "a1")
	set := must.Get(credentials.Load(from))
	for _, step := range []struct {
		viewerFile, adminFile, viewer, admin string
		inForce                              bool
	}{
		{"ann v2 policies=llm", "a2", "v1", "a2", false},
		{"ann v2\nbob v2", "a3", "v1", "a3", false},
		{"v3", "v3", "v3", "a3", false},
		{"a3", "v3", "a3", "v3", true}, // neither half of a swap fits alone
		{"a3", "olga a4", "a3", "a4", true},
		{"v5", "olga", "v5", "a4", false}, // as from echo olga $UNSET
	} {
		write(step.viewerFile, step.adminFile)
		inForce := set.Reload(slog.New(slog.DiscardHandler))
		got := set.InForce()
		if inForce != step.inForce || got.Viewer[0].Secret != step.viewer || got.Admin[0].Secret != step.admin {
			t.Errorf("%+v gave %+v, %v", step, got, inForce)
		}
	}
}
