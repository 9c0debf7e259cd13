//go:build unix

package cli_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/internal/attach"
	"github.com/sluice/sluice/internal/test/must"
	"github.com/sluice/sluice/internal/test/testenv"
)

// raiseFormat makes the file look as a later sluice would leave it.
func raiseFormat(path string) error {
	file := must.Get(bolt.Open(path, 0o600, nil))
	defer file.Close()
	return file.Update(func(tx *bolt.Tx) error {
		const key, version = "format.sluice", "\x00\x00\x00\x63"
		sum := crc32.Checksum([]byte(key+version), crc32.MakeTable(crc32.Castagnoli))
		return tx.Bucket([]byte(key)).Put([]byte("v"), binary.BigEndian.AppendUint32([]byte(version), sum))
	})
}

func TestAServerEndsIfItsSuccessorDiesWithTheFileConverted(t *testing.T) {
	m, ctx := newTakeoverMachine(t), t.Context()
	old := m.serve("")
	m.run(0, "take job")
	waiter := make(chan error)
	go func() {
		_, err := must.Get(client.New(old.URL, client.Options{})).Take(ctx, engine.Request{Policy: "job", Cost: 1, Wait: engine.Hour})
		waiter <- err
	}()
	testenv.Eventually(t, "it waits", func() bool { return strings.Contains(m.run(0, "status"), "1 waiting") })

	// The test plays the new process, up to where that has the file.
	options := attach.Options{Policies: filepath.Join(m.dir, "policies.toml"), DB: filepath.Join(m.dir, "sluice.db")}
	options.Predecessor = must.Get(attach.FindPredecessor(ctx, options))
	m.check(must.Get(attach.Serve(ctx, options)).Close())
	m.check(raiseFormat(options.DB))
	converted := must.Get(os.ReadFile(options.DB))
	for _, port := range options.Predecessor.Ports {
		port.Close()
	}
	options.Predecessor.Abandon(errors.New("killed"))

	must.Fail(t, <-waiter, engine.ErrUnavailable, "the limiter is closed")
	_ = old.wait() // its exit code is checked next
	m.expect("serve", old.cmd.ProcessState.ExitCode(), 3, old.output.String(), []string{"after a failed takeover", "is of format 99", "Use the newer sluice"})
	if !bytes.Equal(must.Get(os.ReadFile(options.DB)), converted) {
		t.Error("the old server wrote to the converted file")
	}
}
