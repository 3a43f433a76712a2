package fileutil

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is the path that denotes standard input.
const Stdin = "-"

// File is a result of a search.
type File struct {
	Path string
	// IsExplicit is true if Path was an argument of the search, and false if it was found in a directory.
	IsExplicit bool
	// Excluded is true for a file or directory that matches Search.Exclude.
	Excluded bool
	// Err is the reason why Path cannot be read. Its message does not include Path.
	Err error
}

// LocateError returns err prefixed with f.Path. It implements parallel.ErrorLocator.
func (f File) LocateError(err error) error { return fmt.Errorf("%s: %w", f.Path, err) }

// Search selects files by name.
type Search struct {
	// Suffixes are the lower-case suffixes of the file names to find in directories.
	Suffixes []string
	Exclude  Globs
}

// Find is Search.Find with no exclusions. It returns an error if any result cannot be read.
func Find(paths []string, suffixes ...string) ([]File, error) {
	files := Search{Suffixes: suffixes}.Find(paths)
	var errs []error
	for _, file := range files {
		if file.Err != nil {
			errs = append(errs, file.LocateError(file.Err))
		}
	}
	return files, errors.Join(errs...)
}

// Find returns the files in paths and those at any depth of the directories in paths, without duplicates. A trailing
// "/..." is ignored.
func (s Search) Find(paths []string) []File {
	w := walker{Search: s, seen: map[string]int{}}
	for _, path := range paths {
		if directory, found := strings.CutSuffix(path, "..."); found {
			path = filepath.Clean(directory)
		}
		switch info, err := os.Stat(path); {
		case path == Stdin:
			w.addFile(Stdin, File{Path: path, IsExplicit: true})
		case err != nil:
			w.addFile(path, File{Path: path, IsExplicit: true, Err: errors.Unwrap(err)})
		case info.IsDir():
			w.visitDirectory(path, ResolvePath(path))
		default:
			w.addFile(filepath.Join(ResolvePath(filepath.Dir(path)), filepath.Base(path)), File{Path: path, IsExplicit: true})
		}
	}
	// Symlinks are visited last, so that a directory is reported by its real path where possible.
	for i := 0; i < len(w.links); i++ {
		w.visitDirectory(w.links[i], ResolvePath(w.links[i]))
	}
	return w.files
}

// ResolvePath returns path as an absolute path, with symlinks resolved if it exists.
func ResolvePath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

type walker struct {
	Search
	files []File
	seen  map[string]int // by resolved path: the index in files, or -1 for a directory
	links []string
}

func (w *walker) addFile(key string, file File) {
	if i, seen := w.seen[key]; seen {
		if i >= 0 && file.IsExplicit {
			w.files[i].IsExplicit = true
		}
		return
	}
	if file.Path != Stdin && w.Exclude.Match(file.Path) {
		file.Excluded, file.Err = true, nil
	}
	w.seen[key] = len(w.files)
	w.files = append(w.files, file)
}

func (w *walker) visitDirectory(directory, resolved string) {
	if _, seen := w.seen[resolved]; seen {
		return
	}
	if w.Exclude.Match(directory) {
		w.addFile(resolved, File{Path: directory})
		return
	}
	entries, err := os.ReadDir(directory)
	if err != nil {
		w.addFile(resolved, File{Path: directory, Err: errors.Unwrap(err)})
		return
	}
	w.seen[resolved] = -1
	for _, entry := range entries {
		w.visitEntry(entry, filepath.Join(directory, entry.Name()), filepath.Join(resolved, entry.Name()))
	}
}

func (w *walker) visitEntry(entry fs.DirEntry, path, resolved string) {
	fileType := entry.Type()
	if fileType&fs.ModeSymlink != 0 {
		if target, err := os.Stat(path); err == nil {
			fileType = target.Mode().Type()
		}
	}
	name := strings.ToLower(entry.Name())
	switch {
	case name == ".git":
	case entry.IsDir():
		w.visitDirectory(path, resolved)
	case fileType.IsDir():
		w.links = append(w.links, path)
	case !slices.ContainsFunc(w.Suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }):
	case fileType.IsRegular():
		w.addFile(resolved, File{Path: path})
	case fileType&fs.ModeSymlink != 0:
		w.addFile(resolved, File{Path: path, Err: errors.New("the symlink's target does not exist")})
	default:
		w.addFile(resolved, File{Path: path, Err: errors.New("not a regular file, but a named pipe or a device")})
	}
}
