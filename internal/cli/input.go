package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantgate/tenantgate/internal/admission/simulator"
	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/command/check"
	"github.com/tenantgate/tenantgate/internal/fileutil"
	"github.com/tenantgate/tenantgate/internal/kube"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/report"
	"github.com/tenantgate/tenantgate/internal/result"
	"github.com/tenantgate/tenantgate/internal/source"
)

// inputFlags holds the flags that check and diff share.
type inputFlags struct {
	job        check.Job
	inventory  []string
	namespace  string
	useCluster bool
	connection *connection
	project    projectFlags
}

// addFlags registers all of f except f.project with cmd. clusterUsage is the help text of --cluster.
func (f *inputFlags) addFlags(cmd *cobra.Command, clusterUsage string) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.inventory, "inventory", nil, "add the objects at this `path` to the cluster without evaluating them (repeatable)")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the `namespace` of objects that have none")
	flags.BoolVar(&f.job.GatekeeperOnly, "gatekeeper-only", false, "skip the API server's defaults, validation, plugins and native policies")
	flags.StringVar(&f.job.User.Username, "as", "", "the `user` who applies the objects")
	flags.StringArrayVar(&f.job.User.Groups, "as-group", nil, "a `group` of that user (repeatable)")
	flags.BoolVar(&f.useCluster, "cluster", false, clusterUsage)
	f.connection = addConnectionFlags(cmd)
}

// input holds the objects that check or diff evaluates, and the files that were skipped or unreadable.
type input struct {
	result.Omissions
	flags   *inputFlags
	paths   []string
	client  *cluster.Client // nil without --cluster
	project project
	sets    []check.ObjectSet
}

// openInput validates f, connects to the cluster if --cluster is set, and loads the project. It reads no objects.
func (f *inputFlags) openInput(cmd *cobra.Command, paths []string) (in *input, err error) {
	in = &input{flags: f, paths: paths}
	switch {
	case f.job.User.Username == "" && f.job.User.Groups != nil:
		err = errors.New("--as-group requires --as")
	case f.useCluster:
		in.client, err = f.connection.connect(cmd)
	case cmd.Flags().Changed("kubeconfig") || cmd.Flags().Changed("context"):
		err = errors.New("--kubeconfig and --context require --cluster")
	}
	if err != nil {
		return nil, err
	}
	in.project, err = f.project.loadProject(cmd, !f.useCluster)
	return in, err
}

// readObjects sets in.sets from in.paths. With no paths it uses the cluster's objects, or else standard input.
// It calls readCluster only if --cluster is set.
func (in *input) readObjects(cmd *cobra.Command, readCluster func() (gatekeeper.Audit, error)) error {
	inventory := readSupportingFiles(in.project.Reader, in.flags.inventory, &in.Omissions).Objects()
	if in.client != nil {
		live, err := readCluster()
		if err != nil {
			return err
		}
		inventory = append(live.Inventory, inventory...)
		if len(in.paths) == 0 {
			if len(live.Objects) == 0 {
				return errors.New("no objects to check: the cluster has no object that the policies match")
			}
			in.sets = []check.ObjectSet{{Objects: manifest.ToEntries(live.Objects), Inventory: inventory}}
			return nil
		}
	}
	if len(in.paths) == 0 {
		if !isStdinPiped() {
			return errors.New("no objects to check: specify files or directories, or pipe manifests to standard input")
		}
		in.paths = []string{fileutil.Stdin}
	}
	// Pods and workloads are most of a large input and rarely depend on each other, so they are decoded on demand.
	in.project.Defers = kube.HasPodSpec
	tree := in.project.Read(in.paths)
	in.Add(tree.Omissions)
	in.sets = buildObjectSets(tree, inventory, in.flags.namespace)
	if len(in.sets)+len(in.Errors) == 0 {
		return reportEmptyRun(cmd, in.Omissions, fmt.Errorf("no objects to check in %s", strings.Join(in.paths, ", ")))
	}
	return nil
}

// readSupportingFiles reads the policies or inventory at paths, ignoring any exclusion that matches one of paths.
func readSupportingFiles(reader source.Reader, paths []string, omissions *result.Omissions) *source.Tree {
	reader.Exclude = reader.Exclude.WithoutMatchesOf(paths)
	tree := reader.Read(paths)
	omissions.Add(result.Omissions{Errors: tree.Errors, Skipped: slices.DeleteFunc(tree.Skipped, result.Notice.IsRoutine)})
	return tree
}

func readPolicies(reader source.Reader, paths []string, omissions *result.Omissions) ([]*manifest.Object, error) {
	reader.OnlyPolicies = true
	tree := readSupportingFiles(reader, paths, omissions)
	// Continuing without these policies would admit objects that they deny.
	omissions.Errors = append(omissions.Errors, tree.Unrendered...)
	objects := tree.Objects()
	if !slices.ContainsFunc(objects, simulator.IsPolicy) {
		return nil, fmt.Errorf("no constraint, mutator or native policy in %s", strings.Join(paths, ", "))
	}
	return objects, nil
}

// buildObjectSets returns a set for tree.Plain, and one for each overlay, which shares tree.Plain's cluster-scoped objects.
func buildObjectSets(tree *source.Tree, inventory []*manifest.Object, namespace string) (sets []check.ObjectSet) {
	decoded, pending := manifest.Partition(tree.Plain)
	kube.SetDefaultNamespace(slices.Concat(inventory, decoded), namespace, pending...)
	if len(tree.Plain) > 0 {
		sets = append(sets, check.ObjectSet{Objects: tree.Plain, Inventory: inventory})
	}
	shared := slices.DeleteFunc(decoded, func(o *manifest.Object) bool { return o.GetNamespace() != "" })
	for _, overlay := range tree.Overlays {
		kube.SetDefaultNamespace(slices.Concat(inventory, shared, overlay.Objects), namespace)
		sets = append(sets, check.ObjectSet{
			Overlay: overlay.Directory, Objects: manifest.ToEntries(overlay.Objects), Inventory: inventory, Shared: shared,
		})
	}
	return sets
}

func (in *input) countObjects() (count int64) {
	for _, set := range in.sets {
		count += int64(len(set.Objects))
	}
	return count
}

func printIgnoredPolicies(cmd *cobra.Command, policies []string) {
	for _, policy := range policies {
		cmd.PrintErrln("not run: " + report.EscapeControlCharacters(policy))
	}
}
