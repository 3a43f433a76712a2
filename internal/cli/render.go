package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/command/render"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/packs"
	"github.com/tenantgate/tenantgate/internal/report"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render --out DIR [PATH...]",
		Short: "Write the library's templates, constraints and mutators for kubectl or GitOps",
		Long: `Write the library's templates, constraints and mutators for kubectl or GitOps.

The paths, or standard input, supply the cluster's Namespaces, Nodes and apps. The settings
are written to the output, and reused if none are specified. Files from an earlier render
that are no longer needed are removed; other files are never modified. The output
directory and each of its subdirectories is a kustomization.`,
		Example: "  kubectl get namespaces,nodes -o yaml | tenantgate render --out policies",
	}
	outputDirectory := cmd.Flags().String("out", "", "the output `directory`")
	namespace := cmd.Flags().StringP("namespace", "n", "", "the `namespace` of objects that have none")
	flags := addProjectFlags(cmd)
	var options render.Options
	cmd.Flags().BoolVar(&options.Applied, "applied", false, "confirm that the current output is applied, and remove its temporary mutators")
	cmd.Flags().BoolVar(&options.Force, "force", false, "proceed even if that removes protection that the current output provides")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		hasPaths := len(paths) > 0
		if !hasPaths && isStdinPiped() {
			paths = []string{fileutil.Stdin}
		}
		project, err := flags.loadProject(cmd, true)
		if err != nil {
			return err
		}
		project.Exclude = project.Exclude.WithoutMatchesOf(paths)
		tree := project.Read(paths)
		if err := errors.Join(report.WriteSkips(cmd.ErrOrStderr(), tree.Omissions, report.Options{}), tree.Err()); err != nil {
			return err
		}
		objects := tree.Objects()
		// A failed kubectl produces empty input, which would otherwise remove the mutators of every pool.
		if len(objects) == 0 && (hasPaths || len(paths) > 0 && render.HasMutators(*outputDirectory)) {
			return errors.New("no objects in the input; supply the cluster's Namespaces and Nodes")
		}
		kube.SetDefaultNamespace(objects, *namespace)
		if project.settings.Origin.File != "" {
			options.Request.File = project.settings
		}
		options.Catalog, options.ClusterObjects, options.OutputDirectory = packs.Catalog(), objects, *outputDirectory
		return runRender(cmd, options)
	}
	return cmd
}

func runRender(cmd *cobra.Command, options render.Options) error {
	rendered, err := render.Run(cmd.Context(), options)
	if err != nil {
		return err
	}
	if len(rendered.Blockers) > 0 {
		if err := report.WriteBlockers(cmd.OutOrStdout(), rendered.Blockers, newReportOptions()); err != nil {
			return err
		}
		cmd.PrintErrln(blockedMessage)
		return errFindings
	}
	if rendered.UnlistedManifest != "" {
		cmd.PrintErrf("Wrote no kustomizations, because they would omit %s. Render to a dedicated directory to get them.\n",
			report.EscapeControlCharacters(rendered.UnlistedManifest))
	}
	for _, path := range rendered.RemovedPaths {
		cmd.PrintErrf("Removed %s. Delete its objects from the cluster too.\n", report.EscapeControlCharacters(path))
	}
	cmd.PrintErrf("Wrote %d files to %s.\n", rendered.FileCount, report.EscapeControlCharacters(options.OutputDirectory))
	if rendered.HasTransition {
		cmd.PrintErrf("Temporary mutators in %s give pods both the old and the new placement. Once this output is applied, "+
			"render again with --applied to remove them.\n", render.TransitionDirectory)
	}
	if len(options.ClusterObjects) == 0 {
		cmd.PrintErrln("No Namespaces or Nodes were given, so only the pools in the settings have mutators.")
	}
	return nil
}
