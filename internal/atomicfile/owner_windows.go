package atomicfile

import (
	"io/fs"
	"os"
)

// GiveToFolderOwner has nothing to do: a new file inherits its folder's access rules.
func GiveToFolderOwner(*os.File) {}

func chownLike(*os.File, fs.FileInfo) error { return nil }

// WhyIrreplaceable finds no reason, since on Windows only trying tells.
func WhyIrreplaceable(string, fs.FileInfo) string { return "" }
