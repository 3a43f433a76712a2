//go:build unix

package fileutil

import (
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

func TestTerminationSignalDuringCommitRollsBack(t *testing.T) {
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		// The test process may have inherited the signal as ignored.
		handler := make(chan os.Signal, 1)
		signal.Notify(handler, sent)
		root, changes := createScenario(t)
		expected := readFiles(t, root)
		ctx, stop := notifyOnTermination(t.Context())
		tx := &transaction{rename: func(oldPath, newPath string) error {
			if filepath.Base(oldPath) == "obsolete" {
				requireNoError(t, syscall.Kill(os.Getpid(), sent))
				<-ctx.Done()
			}
			return os.Rename(oldPath, newPath)
		}}
		assertErrorContains(t, tx.run(ctx, changes), sent.String())
		stop()
		signal.Stop(handler)
		assertFiles(t, root, expected)
	}
}

func TestReplacedFileKeepsModeAndOwner(t *testing.T) {
	for _, mode := range []fs.FileMode{0o600, 0o666, 0o755} {
		path := filepath.Join(createFiles(t, map[string]string{"file": "old"}), "file")
		requireNoError(t, os.Chmod(path, mode))
		if os.Geteuid() == 0 {
			requireNoError(t, os.Chown(path, 1234, 1234))
		}
		var before, after syscall.Stat_t
		requireNoError(t, syscall.Stat(path, &before))
		requireNoError(t, ApplyChanges(t.Context(), []Change{{Path: path, Content: []byte("new")}}))
		requireNoError(t, syscall.Stat(path, &after))
		if after.Mode != before.Mode || after.Uid != before.Uid || after.Gid != before.Gid {
			t.Errorf("stat = %+v, expected the mode and owner of %+v", after, before)
		}
	}
}

func TestSymlinkIsFollowedForWritesAndNotForRemovals(t *testing.T) {
	root := createFiles(t, map[string]string{"shared/table": "old"})
	for _, name := range []string{"link", "obsolete"} {
		requireNoError(t, os.Symlink("shared/table", filepath.Join(root, name)))
	}
	requireNoError(t, ApplyChanges(t.Context(), []Change{
		{Path: filepath.Join(root, "link"), Content: []byte("new")},
		{Path: filepath.Join(root, "shared/table"), Content: []byte("new")},
		{Path: filepath.Join(root, "obsolete"), Remove: true},
	}))
	assertFiles(t, root, map[string]string{"shared/": "", "shared/table": "new", "link": "-> shared/table"})
}

func TestInvalidTargetChangesNothing(t *testing.T) {
	for target, expectedError := range map[string]string{
		"missing": "the symlink's target does not exist",
		".":       "not a regular file",
		"first":   "are the same file, with conflicting changes",
	} {
		root, changes := createScenario(t)
		requireNoError(t, os.Symlink(target, filepath.Join(root, "link")))
		expected := readFiles(t, root)
		changes = append(changes, Change{Path: filepath.Join(root, "link"), Content: []byte("other")})
		assertErrorContains(t, ApplyChanges(t.Context(), changes), expectedError)
		assertFiles(t, root, expected)
	}
}
