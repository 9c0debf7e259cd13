package node_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/admin"
	"github.com/sluice/sluice/internal/test/must"
)

var widerClones = strings.Replace(policies, "cap = 1\n", "cap = 7\n", 1)

// deploy replaces the policies with a read-only file.
func (f *fixture) deploy(text string) {
	must.Do(f.t, os.Chmod(f.opts.Policies, 0o600))
	f.write(text)
	must.Do(f.t, os.Chmod(f.opts.Policies, 0o400))
}

func TestUndoPassesOverADeploy(t *testing.T) {
	f := onDisk(t, false)
	f.deploy(policies)
	block := must.Get(f.Override(t.Context(), admin.OverrideEdit{Override: engine.Override{Limit: "usage.per-agent", Match: attrs("agent=a"), Block: true}}))
	f.set("cap=20", engine.Hour)
	f.set("cap=30", engine.Hour)
	f.deploy(widerClones) // and the node has yet to notice it
	f.undo()
	f.wantCap(20)
	f.deploy("not TOML")
	f.undo()
	f.wantCap(10)
	f.deploy(widerClones)
	if undone := must.Get(f.Undo(t.Context(), admin.Undo{})); !strings.Contains(undone.Summary, block.Summary) {
		t.Errorf("the third undo %s", undone.Summary)
	}
	_, err := f.Undo(t.Context(), admin.Undo{})
	must.Fail(t, err, engine.ErrNotFound, "read-only")
	for _, c := range must.Get(f.History(t.Context(), admin.HistoryQuery{})) {
		if c.Undoable || c.NextUndo {
			t.Errorf("the history offers to undo %s", c.Summary)
		}
	}
	if status := f.status(); status.Limits[1].Cap != 7 || !status.PoliciesReadOnly {
		t.Errorf("after the deploy: %+v", status)
	}

	must.Do(t, os.Chmod(f.opts.Policies, 0o600))
	f.undo()
	f.wantFile(policies)
}

func TestATrialIsKeptByDeployingItsPatch(t *testing.T) {
	f := onDisk(t, false)
	f.deploy(policies)
	f.set("cap=20", engine.Hour)
	_, err := f.Confirm(t.Context(), admin.Confirm{})
	must.Fail(t, err, engine.ErrForbidden, "nothing was changed")
	patch := must.Get(f.Preview(t.Context(), admin.Edit{Op: admin.EditSet, Limit: "usage.per-agent", Fields: attrs("cap=20")})).Patch
	if !strings.HasPrefix(patch, "--- a/policies.toml\n+++ b/policies.toml\n") || !strings.Contains(patch, "\n-cap = 10 # a minute's worth\n+cap = 20 #") {
		t.Errorf("the patch is %q", patch)
	}
	f.deploy(strings.Replace(policies, "cap = 10", "cap = 20", 1))
	must.Get(f.Confirm(t.Context(), admin.Confirm{}))
	f.wantCap(20)
}

func TestAnOverrideCanBeUndoneAfterADeployRemovesItsLimit(t *testing.T) {
	f := onDisk(t, false)
	f.deploy(policies)
	f.set("cap=20", engine.Hour)
	must.Get(f.Override(t.Context(), admin.OverrideEdit{Override: engine.Override{Limit: "clone.per-client", Match: attrs("client=a"), Block: true}}))
	withoutClones, _, _ := strings.Cut(policies, "[limits.clone")
	f.deploy(withoutClones)
	must.Do(t, f.Reload(t.Context()))
	f.undo()
	f.undo()
	f.wantCap(10)
	f.deploy(policies)
	must.Do(t, f.Reload(t.Context()))
	if d := f.take("clone", "client=a"); !d.Allowed {
		t.Errorf("the block came back with its limit: %+v", d)
	}
}

func TestASwitchOfFilesIsNotOfferedForUndo(t *testing.T) {
	f := onDisk(t, false)
	must.Do(t, f.Close())
	f.opts.Policies += ".next"
	f.opts.Adopt, f.opts.Replaces = true, true
	f.write(widerClones)
	f.open()
	if c := must.Get(f.Edit(t.Context(), admin.Edit{Op: admin.EditReplace, Text: widerClones})); c.ID == 0 || c.NextUndo || c.Undoable {
		t.Errorf("the switch is %+v", c)
	}
}
