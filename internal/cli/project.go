package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/source"
)

const settingsFileName = "tenantgate.yaml"

// project is the repository that an offline command runs in.
type project struct {
	settings *pack.Settings
	source.Reader
}

// projectFlags holds the values of --settings and --exclude.
type projectFlags struct {
	settings *string
	exclude  *[]string
}

func addProjectFlags(cmd *cobra.Command) projectFlags {
	return projectFlags{
		cmd.Flags().String("settings", "", "read the settings from this `file` instead of the nearest "+settingsFileName),
		addExcludeFlag(cmd),
	}
}

func addExcludeFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("exclude", nil, "skip the files and directories that match this `glob` (repeatable)")
}

// loadProject loads the settings and the exclusions. If shouldSearch is true, --settings defaults to findSettingsFile().
func (f projectFlags) loadProject(cmd *cobra.Command, shouldSearch bool) (project, error) {
	path := *f.settings
	if shouldSearch && !cmd.Flags().Changed("settings") {
		path = findSettingsFile()
		if path != "" {
			cmd.PrintErrf("Using the settings in %s.\n", report.EscapeControlCharacters(path))
		}
	}
	settings, err := packs.LoadSettings(path)
	if err != nil {
		return project{}, err
	}
	settingsGlobs, err := fileutil.NewGlobs(filepath.Dir(path), settings.Exclude)
	if err != nil {
		return project{}, settings.Origin.At("exclude").Errorf("exclude: %w", err)
	}
	flagGlobs, err := fileutil.NewGlobs(".", *f.exclude)
	if err != nil {
		return project{}, fmt.Errorf("--exclude: %w", err)
	}
	return project{settings, source.Reader{
		Parser: &manifest.Parser{}, Stdin: cmd.InOrStdin(), Exclude: slices.Concat(settingsGlobs, flagGlobs),
	}}, nil
}

// findSettingsFile searches the working directory and its ancestors, and returns a relative path or "".
func findSettingsFile() string {
	relativePath := "."
	for directory := fileutil.ResolvePath("."); ; directory, relativePath = filepath.Dir(directory), filepath.Join(relativePath, "..") {
		if info, err := os.Stat(filepath.Join(directory, settingsFileName)); err == nil && !info.IsDir() {
			return filepath.Join(relativePath, settingsFileName)
		}
		if directory == filepath.Dir(directory) {
			return ""
		}
	}
}

// reportEmptyRun prints the skipped input of a run with no results. It returns the errors in omissions, or else cause.
func reportEmptyRun(cmd *cobra.Command, omissions result.Omissions, cause error) error {
	return errors.Join(report.WriteSkips(cmd.ErrOrStderr(), omissions, report.Options{}), cmp.Or(omissions.Err(), cause))
}
