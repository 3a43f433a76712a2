// Package fileutil finds files by name and glob, and changes sets of files atomically. Every command that writes a file
// does so through ApplyChanges.
package fileutil

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tenantgate/tenantgate/internal/parallel"
)

// Change creates, replaces or removes the file at Path.
type Change struct {
	Path    string
	Content []byte
	// Remove deletes Path instead of writing Content. For a symlink, it deletes the link and not its target.
	Remove bool
}

// ApplyChanges applies every change or none. If a write fails, ctx is canceled, or the process receives SIGINT,
// SIGTERM or SIGHUP, it restores the original files, removes the directories that it created and returns an error.
//
// Each file is replaced by a rename, so it is never truncated, even after SIGKILL. A replaced file keeps its mode
// and, where the process may set it, its owner. A symlink is followed. A read-only file is an error.
func ApplyChanges(ctx context.Context, changes []Change) error {
	ctx, stop := notifyOnTermination(ctx)
	defer stop()
	tx := &transaction{rename: os.Rename}
	return tx.run(ctx, changes)
}

// notifyOnTermination returns a context that a termination signal cancels. An ignored signal, such as SIGHUP under
// nohup, stays ignored.
func notifyOnTermination(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored)
	return signal.NotifyContext(ctx, append(signals, syscall.SIGTERM)...)
}

// transaction is the state of one call of ApplyChanges.
type transaction struct {
	// rename is os.Rename, except in tests that inject a failure.
	rename func(oldPath, newPath string) error

	files              []*stagedFile
	createdDirectories []string
}

func (tx *transaction) run(ctx context.Context, changes []Change) error {
	err := tx.stageFiles(ctx, changes)
	if err == nil {
		err = tx.commitFiles(ctx)
	}
	if err != nil {
		return tx.rollBack(err)
	}
	for _, file := range tx.files {
		file.removeTemporaryFiles()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("stopped after every file was written: %w", context.Cause(ctx))
	}
	return nil
}

// stageFiles does all the work that needs disk space, and changes no existing file.
func (tx *transaction) stageFiles(ctx context.Context, changes []Change) error {
	byTarget := map[string]*stagedFile{}
	for _, change := range changes {
		if err := tx.createDirectory(filepath.Dir(change.Path)); err != nil {
			return change.wrapError(err)
		}
		file, err := newStagedFile(change)
		if err != nil {
			return change.wrapError(err)
		}
		switch first := byTarget[file.target]; {
		case first == nil:
			byTarget[file.target] = file
			tx.files = append(tx.files, file)
		case first.Remove != change.Remove || !bytes.Equal(first.Content, change.Content):
			return fmt.Errorf("%s and %s are the same file, with conflicting changes", first.Path, change.Path)
		}
	}
	_, err := parallel.Map(tx.files, func(file *stagedFile) (struct{}, error) {
		if ctx.Err() != nil {
			return struct{}{}, context.Cause(ctx)
		}
		return struct{}{}, file.wrapError(file.writeTemporaryFiles())
	})
	return err
}

// createDirectory is os.MkdirAll that records each directory that it creates, for rollBack.
func (tx *transaction) createDirectory(path string) error {
	_, err := os.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := tx.createDirectory(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		return err
	}
	tx.createdDirectories = append(tx.createdDirectories, path)
	return nil
}

func (tx *transaction) commitFiles(ctx context.Context) error {
	for _, file := range tx.files {
		if ctx.Err() != nil {
			break
		}
		source, destination := file.temporaryPath, file.target
		if file.Remove {
			source, destination = file.target, file.backupPath
		}
		if err := tx.rename(source, destination); err != nil {
			return file.wrapError(err)
		}
		file.committed = true
	}
	return context.Cause(ctx)
}

// rollBack restores every committed file, and returns cause with the resulting state of the files.
func (tx *transaction) rollBack(cause error) error {
	var failures []error
	for _, file := range slices.Backward(tx.files) {
		if err := tx.restoreFile(file); err != nil {
			failures = append(failures, err)
			continue
		}
		file.removeTemporaryFiles()
	}
	for _, directory := range slices.Backward(tx.createdDirectories) {
		_ = os.Remove(directory) // Fails only if it holds a file, which must stay.
	}
	if len(failures) > 0 {
		return fmt.Errorf("%w; rollback failed, so old and new files are mixed:\n%w", cause, errors.Join(failures...))
	}
	return fmt.Errorf("%w; no file was changed", cause)
}

func (tx *transaction) restoreFile(file *stagedFile) error {
	if !file.committed {
		return nil
	}
	if file.original == nil {
		return os.Remove(file.target)
	}
	if err := tx.rename(file.backupPath, file.target); err != nil {
		return fmt.Errorf("restoring %s, whose original content is in %s: %w", file.Path, file.backupPath, err)
	}
	return nil
}
