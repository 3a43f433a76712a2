//go:build unix

package fileutil

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives file the user and group of original, as far as the process may. Without it, root in a container
// would take over the files of a mounted checkout.
func copyOwner(file *os.File, original fs.FileInfo) {
	stat, ok := original.Sys().(*syscall.Stat_t)
	if ok && file.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = file.Chown(-1, int(stat.Gid)) // An unprivileged user may still set one of its own groups.
	}
}
