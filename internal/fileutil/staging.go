package fileutil

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// temporaryPrefix starts the name of each temporary file. The names have no manifest extension, so neither kubectl
// nor a GitOps tool applies one that SIGKILL left behind.
const temporaryPrefix = ".tenantgate-tmp-"

func isTemporaryFile(path string) bool {
	return strings.HasPrefix(filepath.Base(path), temporaryPrefix)
}

// stagedFile is a Change with its temporary files. They are in the target's directory, because a rename is atomic
// only within one file system.
type stagedFile struct {
	Change
	// target is Path with symlinks resolved.
	target string
	// original is nil if target does not exist.
	original                  fs.FileInfo
	temporaryPath, backupPath string
	committed                 bool
}

// newStagedFile resolves change.Path, whose directory must exist, and checks that the file may be changed.
func newStagedFile(change Change) (*stagedFile, error) {
	directory, err := filepath.EvalSymlinks(filepath.Dir(change.Path))
	if err != nil {
		return nil, err
	}
	file := &stagedFile{Change: change, target: filepath.Join(directory, filepath.Base(change.Path))}
	file.original, err = os.Lstat(file.target)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !change.Remove:
		err = nil
	case err == nil && !change.Remove:
		err = file.resolveWritableTarget()
	}
	name := filepath.Join(filepath.Dir(file.target), temporaryPrefix+rand.Text())
	file.temporaryPath, file.backupPath = name+"-new", name+"-old"
	return file, err
}

// resolveWritableTarget follows a symlink at target, and rejects a file that could not be written in place: a
// rename would ignore its permissions.
func (f *stagedFile) resolveWritableTarget() (err error) {
	f.target, err = filepath.EvalSymlinks(f.target)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("the symlink's target does not exist")
	} else if err != nil {
		return err
	}
	f.original, err = os.Stat(f.target)
	switch {
	case err != nil:
		return err
	case !f.original.Mode().IsRegular():
		return errors.New("not a regular file")
	case f.original.Mode().Perm()&0o222 == 0:
		return errors.New("the file is read-only")
	}
	handle, err := os.OpenFile(f.target, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return handle.Close()
}

// writeTemporaryFiles writes the new content and the backup. A removal needs neither: its commit renames the
// target to backupPath.
func (f *stagedFile) writeTemporaryFiles() error {
	if f.Remove {
		return nil
	}
	if err := createFile(f.temporaryPath, f.Content, f.original); err != nil {
		return err
	}
	if f.original == nil || os.Link(f.target, f.backupPath) == nil {
		return nil
	}
	// The file system has no hard links.
	content, err := os.ReadFile(f.target)
	if err != nil {
		return err
	}
	return createFile(f.backupPath, content, f.original)
}

func (f *stagedFile) removeTemporaryFiles() {
	// Either may not exist, and a leftover changes no result.
	_ = os.Remove(f.temporaryPath)
	_ = os.Remove(f.backupPath)
}

// createFile writes and syncs a new file with the mode and owner of original, or with mode 0644 less the umask if
// original is nil.
func createFile(path string, content []byte, original fs.FileInfo) (err error) {
	mode := fs.FileMode(0o644)
	if original != nil {
		mode = original.Mode().Perm()
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if original != nil {
		copyOwner(file, original)
		// Restores the bits that the umask cleared. Some file systems have no modes to set.
		_ = file.Chmod(original.Mode())
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Sync()
}

// wrapError names the operation and Path, in place of the temporary file that err may name. It returns nil for nil.
func (c Change) wrapError(err error) error {
	if err == nil {
		return nil
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	} else if linkError, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkError.Err
	}
	if c.Remove {
		return fmt.Errorf("removing %s: %w", c.Path, err)
	}
	return fmt.Errorf("writing %s: %w", c.Path, err)
}
