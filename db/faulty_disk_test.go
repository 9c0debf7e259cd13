package db

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"

	"github.com/sluice/sluice/engine/persist"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

// faultyDisk fails some syncs, and checks what a power cut during each would leave.
type faultyDisk struct {
	t       *testing.T
	path    string
	journal *journal
	random  *rand.Rand
	// synced is what the disk is sure to have.
	synced []byte

	mu    sync.Mutex
	steps map[string]int
}

func (d *faultyDisk) interrupt(step string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.journal == nil {
		return nil
	}
	d.steps[step]++
	// One commit has hundreds of these two steps, and would never get through.
	fails := step != "snapshot" && step != "trim" && d.random.IntN(24) == 0
	if step == "sync" || step == "rewind" {
		if err := d.sync(fails); err != nil {
			d.t.Errorf("at %s %d: %v", step, d.steps[step], err)
		}
	}
	if fails {
		return errInjected
	}
	return nil
}

// sync drops some of the writes if it fails, as a kernel may.
func (d *faultyDisk) sync(fails bool) error {
	written, err := os.ReadFile(d.path)
	if err != nil {
		return err
	}
	old := append(d.synced, make([]byte, len(written)-len(d.synced))...)
	torn := tear(old, written, 2+d.random.IntN(8), d.random)
	d.synced = written
	if fails {
		d.synced = torn
		if err := overwrite(d.path, torn); err != nil {
			return err
		}
	}
	return d.wantAcknowledged(torn)
}

func (d *faultyDisk) wantAcknowledged(content []byte) error {
	im, err := imageOf(content)
	if err != nil {
		return err
	}
	acknowledged := persist.Position(d.journal.durable.Load())
	if im.head.End < acknowledged {
		return fmt.Errorf("the journal ends at %d, and %d were acknowledged", im.head.End, acknowledged)
	}
	return nil
}

func overwrite(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func TestFailedSyncsAndPowerCutsTogetherLoseNothing(t *testing.T) {
	m := newMachine(t)
	disk := &faultyDisk{t: t, path: m.path, random: rand.New(rand.NewPCG(1, 2)), steps: map[string]int{}}
	d := m.open(func(o *Options) { o.interrupt = disk.interrupt })
	startLog(t, d)
	disk.mu.Lock()
	disk.synced = m.content()
	disk.journal = d.writer.journal
	disk.mu.Unlock()
	commits := 200
	if testenv.Long() {
		commits = 5000
	}
	for i := range commits {
		if err := takeMany(d, "count", longKey, 1+i%10); err != nil {
			must.Fail(t, err, errInjected, m.path)
			testenv.Eventually(t, "the store recovers", func() bool { return d.Health().Error == "" })
		}
	}
	disk.mu.Lock()
	disk.journal = nil
	disk.mu.Unlock()
	must.Do(t, takeMany(d, "count", "last", 1))
	m.wantStored(d)
	for _, step := range []string{"log", "snapshot", "trim", "rewind"} {
		if disk.steps[step] == 0 {
			t.Errorf("the step %s never came", step)
		}
	}
}
