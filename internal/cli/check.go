package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/admission"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
)

const engineUsage = "the engine to run for a template that has both"

type checkFlags struct {
	inputFlags
	policies               []string
	audit, verbose         bool
	output, failOn, engine *string
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Run manifests through admission: mutate, then validate",
		Long: `Run manifests through admission: mutate, then validate.

A path is a file, a directory, or - for standard input. Kustomizations are built, and
each overlay is evaluated as a separate cluster. A plain object is a CREATE; an
AdmissionReview specifies the operation, old object and user. An admitted workload is
followed by the Pod that it would create.`,
		Example: `  tenantgate check --inventory namespaces.yaml deploy/
  helm template shop chart/ | tenantgate check -n tenant-a --inventory namespaces.yaml
  tenantgate check --policy my-policies/ deploy/`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.policies, "policy", nil,
		"use the policies at this `path` instead of the built-in library, or in addition to it with --settings (repeatable)")
	f.addFlags(cmd, "audit the objects in the cluster, or evaluate the paths against the cluster (read-only)")
	flags.BoolVar(&f.audit, "audit", false, "evaluate stored objects as Gatekeeper's audit does: no mutation, no operation")
	flags.BoolVar(&f.job.Explain, "explain", false, "show why each mutator and constraint did or did not match, and Rego print output")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "also list the objects that were admitted unchanged, and every skipped file")
	f.project = addProjectFlags(cmd)
	f.output = addOutputFlag(cmd, report.CheckFormats)
	f.failOn = addChoiceFlag(cmd, "fail-on", "", admission.Deny, "the minimum action that causes exit code 1", admission.Deny, admission.Warn)
	f.engine = addChoiceFlag(cmd, "engine", "", "cel", engineUsage+"; all reports where they disagree", "cel", "rego", "all")
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, paths []string) error {
	progress := startProgress("objects")
	defer progress.stop()
	job := &f.job
	job.Engine, job.OnProgress = admission.Engine(*f.engine), progress.increment
	job.WithLibrary = len(f.policies) > 0 && cmd.Flags().Changed("settings")
	if *f.output == "yaml" {
		job.Encode = (*manifest.Object).YAML
	}
	if f.audit {
		job.Point = admission.Audit
	}
	in, err := f.openInput(cmd, paths)
	if err != nil {
		return err
	}
	job.Settings = in.project.settings
	if len(f.policies) > 0 {
		job.Policies, err = readPolicies(in.project.Reader, f.policies, &in.Omissions)
		if err != nil {
			return reportEmptyRun(cmd, in.Omissions, err)
		}
	}
	if err := in.readObjects(cmd, func() (gatekeeper.Audit, error) { return in.readClusterForCheck(cmd, job) }); err != nil {
		return err
	}
	progress.total.Store(in.countObjects())
	checked := job.Run(cmd.Context(), in.sets)
	progress.stop()
	printIgnoredPolicies(cmd, checked.Summary.Ignored)
	in.Add(checked.Omissions)
	checked.Omissions = in.Omissions
	// A partial manifest stream must not be applied as if it were complete.
	if len(checked.Errors) > 0 && (*f.output == "yaml" || *f.output == "text" && len(checked.Results) == 0) {
		return reportEmptyRun(cmd, checked.Omissions, nil)
	}
	for _, skip := range checked.Skipped {
		if skip.Reason == result.NoObject {
			checked.Summary.SkippedFiles++
		}
	}
	return f.writeReport(cmd, checked)
}

func (f *checkFlags) writeReport(cmd *cobra.Command, checked *result.Check) error {
	options := newReportOptions()
	options.Verbose, options.FailOnWarn = f.verbose, *f.failOn == admission.Warn
	if err := report.CheckFormats[*f.output](cmd.OutOrStdout(), checked, options); err != nil {
		return err
	}
	if *f.output == "yaml" {
		// A manifest stream cannot include violations or skipped input, so they go to stderr.
		violating := &result.Check{Summary: checked.Summary, Omissions: checked.Omissions}
		violating.Results = slices.DeleteFunc(slices.Clone(checked.Results), func(r result.Object) bool { return len(r.Violations) == 0 })
		if len(violating.Results) > 0 || slices.ContainsFunc(checked.Skipped, func(skip result.Notice) bool { return !skip.IsRoutine() }) {
			if err := report.WriteCheckText(cmd.ErrOrStderr(), violating, report.Options{}); err != nil {
				return err
			}
		}
	}
	isDeniedAndStored := func(r result.Object) bool { return !r.Allowed && r.IsStored }
	if f.job.Point != admission.Audit && slices.ContainsFunc(checked.Results, isDeniedAndStored) {
		cmd.PrintErrln("A denied object has a metadata.uid, so it is already stored. Use --audit to evaluate it as a stored object.")
	}
	return toExitError(checked.Err(), checked.Summary.Denied+checked.Summary.Differing > 0 || options.FailOnWarn && checked.Summary.Warned > 0)
}
