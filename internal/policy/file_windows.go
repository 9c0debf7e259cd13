package policy

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do: a new file inherits its folder's access rules.
func keepOwner(*os.File, fs.FileInfo) error { return nil }

// syncDir has nothing to do: Windows cannot sync a folder.
func syncDir(string) error { return nil }

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{size: info.Size(), time: info.ModTime().UnixNano()}
}
