package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/command/check"
	"github.com/tenantgate/tenantgate/internal/command/diff"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
)

type diffFlags struct {
	inputFlags
	from, to, renames []string
	output, failOn    *string
}

func newDiffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff --from OLD --to NEW [PATH...]",
		Short: "Show how a change of policies or settings affects workloads",
		Long: `Show how a change of policies or settings affects workloads.

Each side is policies, or a settings file of the built-in library. The objects at the
paths, or with --cluster those of a cluster, are evaluated under both. A workload is
listed only if its verdict, its violations or its mutations differ.`,
		Example: `  tenantgate diff --from ../main/policies --to policies deploy/
  tenantgate diff --cluster --to tenantgate.yaml --fail-on refused
  tenantgate diff --cluster --to policies -o markdown > comment.md`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.from, "from", nil, "`path` of the old policies or settings (repeatable); --cluster defaults to what is installed")
	flags.StringArrayVar(&f.to, "to", nil, "`path` of the new policies or settings (repeatable)")
	flags.StringArrayVar(&f.renames, "renamed", nil, "compare two policies as one, given as `OLD=NEW`, each a name or Kind/name (repeatable)")
	f.addFlags(cmd, "evaluate the objects in the cluster, or evaluate the paths against the cluster (read-only)")
	f.project = projectFlags{new(""), addExcludeFlag(cmd)}
	f.output = addOutputFlag(cmd, report.DiffFormats)
	f.failOn = addChoiceFlag(cmd, "fail-on", "", "change", "the difference that causes exit code 1", "change", string(result.NewlyDenied))
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, paths []string) error {
	if !f.useCluster && f.from == nil {
		return errors.New("--from is required without --cluster")
	}
	progress := startProgress("objects")
	defer progress.stop()
	job := diff.Job{From: f.job, To: f.job, OnProgress: progress.increment}
	for _, text := range f.renames {
		rename, err := diff.ParseRename(text)
		if err != nil {
			return err
		}
		job.Renames = append(job.Renames, rename)
	}
	in, err := f.openInput(cmd, paths)
	if err != nil {
		return err
	}
	if err := errors.Join(readSide(in.project, f.from, &job.From), readSide(in.project, f.to, &job.To)); err != nil {
		return err
	}
	if err := in.readObjects(cmd, func() (gatekeeper.Audit, error) { return in.readClusterForDiff(cmd.Context(), &job) }); err != nil {
		return err
	}
	progress.total.Store(in.countObjects())
	changes, err := job.Run(cmd.Context(), in.sets)
	if err != nil {
		return err
	}
	progress.stop()
	printIgnoredPolicies(cmd, changes.Summary.Ignored)
	in.Add(changes.Omissions)
	changes.Omissions = in.Omissions
	err = errors.Join(report.DiffFormats[*f.output](cmd.OutOrStdout(), changes, newReportOptions()), changes.Err())
	return toExitError(err, changes.Summary.Denied > 0 || len(changes.Changes) > 0 && *f.failOn != string(result.NewlyDenied))
}

// readSide sets the settings or the policies of side from paths. Any error ends the run, because it could affect every verdict.
func readSide(project project, paths []string, side *check.Job) (err error) {
	if len(paths) == 0 {
		return nil
	}
	for _, path := range paths {
		switch isSettings, err := isSettingsFile(path); {
		case err != nil:
			return err
		case isSettings && len(paths) > 1:
			return fmt.Errorf("a side must be policies or one settings file, but got %s", strings.Join(paths, ", "))
		case isSettings:
			side.Settings, err = packs.LoadSettings(path)
			return err
		}
	}
	// An empty directory is a side with no policies.
	if entries, err := os.ReadDir(paths[0]); err == nil && len(entries) == 0 && len(paths) == 1 {
		side.Policies = []*manifest.Object{}
		return nil
	}
	var omissions result.Omissions
	side.Policies, err = readPolicies(project.Reader, paths, &omissions)
	return cmp.Or(omissions.Err(), err)
}

// isSettingsFile reports whether path is a regular file with no Kubernetes object. A pipe can be read only once, so it is assumed
// to contain policies.
func isSettingsFile(path string) (bool, error) {
	info, _ := os.Stat(path) // readPolicies reports a missing path
	if info == nil || !info.Mode().IsRegular() || strings.HasPrefix(strings.ToLower(info.Name()), "kustomization") {
		return false, nil
	}
	documents, err := manifest.ParseFile(path, manifest.Kubectl)
	isObject := func(d manifest.Document) bool { return d.GetString("kind") != "" && d.GetString("kind") != "Settings" }
	return !slices.ContainsFunc(documents, isObject), err
}
