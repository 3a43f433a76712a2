//go:build !unix

package fileutil

import (
	"io/fs"
	"os"
)

// copyOwner does nothing: on Windows a new file inherits the access control list of its directory.
func copyOwner(*os.File, fs.FileInfo) {}
