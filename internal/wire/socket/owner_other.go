//go:build !unix

package socket

import (
	"errors"
	"os"
)

// Check returns fs.ErrNotExist if the database has no socket.
func Check(db string) error {
	_, err := os.Lstat(Beside(db))
	return err
}

// On Windows the socket inherits its directory's access list, as the database does.
func giveToOwnerOf(_, _ string) error { return nil }

func makePrivate(string) error { return errors.ErrUnsupported }
