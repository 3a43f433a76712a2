package status

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenantgate/tenantgate/internal/cluster"
	"github.com/tenantgate/tenantgate/internal/cluster/gatekeeper"
	"github.com/tenantgate/tenantgate/internal/manifest"
	"github.com/tenantgate/tenantgate/internal/pack"
	"github.com/tenantgate/tenantgate/internal/pack/component"
)

// checkObjects compares the installed objects with the library that the settings build.
func (in *Inspection) checkObjects(ctx context.Context) error {
	for _, err := range in.Library.Problems {
		in.AddProblem("settings", err.Error(), "")
	}
	in.checkEnforcement()
	for _, item := range in.Library.Items {
		in.checkItem(item)
	}
	providers := cluster.ListProviders(in.Library.Objects())
	for _, provider := range providers {
		if in.Live.Find(provider) == nil {
			in.AddProblem(cluster.FormatName(provider), "It is missing, so the requests that its mutators match are denied.",
				"`tenantgate serve` registers it; read the logs of its pods in "+component.Namespace+".")
		}
	}

	state, err := gatekeeper.ReadState(ctx, in.Client)
	if err != nil {
		return err
	}
	if state.InCluster && len(state.Ready) == 0 {
		in.AddProblem("Gatekeeper", "None of its webhook pods is ready, so only the fallback policies are enforced.",
			"Read its pods' events and logs.")
		return nil
	}
	expected := cluster.ListIdentities(append(providers, in.Library.Objects()...))
	for _, object := range in.Live.All() {
		if name := pack.GetPackName(object); !cluster.IsCommon(name) && !slices.Contains(in.Packs, name) {
			continue
		}
		if !expected[cluster.GetIdentity(object)] {
			if cluster.IsPolicy(object) || cluster.HasKind(object, cluster.DeploymentKind) {
				in.AddNote(cluster.FormatName(object), "It is not part of these settings.",
					"If tenantgate created it, `tenantgate install` deletes it.")
			}
		} else if health := gatekeeper.GetHealth(object, state); health.Reason != "" {
			in.AddProblem(cluster.FormatName(object), "It is not enforced: "+health.Reason+".", getRemediation(object, health))
		}
	}
	return nil
}

func (in *Inspection) checkItem(item pack.Item) {
	object := item.Object
	// Secrets are not read, and a Namespace or CRD may belong to the user. A server that lacks one is reported as
	// unavailable.
	if cluster.HasKind(object, cluster.SecretKind) || cluster.HasKind(object, cluster.NamespaceKind) ||
		item.Stage == pack.StageDefinitions || in.Live.Matches(object) {
		return
	}
	remediation := Reinstall
	if in.Request.File != nil || in.Request.Enforcement != "" {
		remediation = "Run `tenantgate install` with the same flags, or `tenantgate status` with none to use the stored settings."
	}
	switch missing := in.Live.Find(object) == nil; {
	case item.Stage == pack.StageSettings:
		in.AddNote("settings", "Those stored on the cluster are not these.", remediation)
	case missing && item.Unused:
		in.AddNote(cluster.FormatName(object), "It is missing, and nothing needs it yet.", remediation)
	case missing:
		in.AddProblem(cluster.FormatName(object), "It is missing"+impactByStage[item.Stage]+".", remediation)
	default:
		in.AddProblem(cluster.FormatName(object), "It differs from these settings.", remediation)
	}
}

var impactByStage = map[pack.Stage]string{
	pack.StageSync:             ", so Gatekeeper does not sync the objects that the pack's policies read",
	pack.StageFallbackPolicies: ", so this fallback policy is not enforced",
	pack.StageConfinement:      ", so a server can do more than it should",
}

func getRemediation(object *manifest.Object, health gatekeeper.Health) string {
	switch {
	case health.HasError && cluster.IsMutator(object):
		return "Mutators that conflict disable each other. Change or delete the one that is not tenantgate's."
	case health.HasError:
		return Reinstall
	case cluster.HasKind(object, cluster.DeploymentKind):
		return "Read its pods' events and logs."
	}
	return "If this persists, read Gatekeeper's logs."
}

// checkEnforcement reports each policy whose action is not deny, because it does not protect the cluster.
func (in *Inspection) checkEnforcement() {
	for _, policy := range in.Settings.Catalog.Policies() {
		if action := in.Settings.GetEnforcement(policy.Kind); action != pack.Deny && !policy.WarnOnly &&
			slices.Contains(in.Packs, policy.Pack.Name) {
			in.AddProblem(policy.Kind+" "+policy.Constraint, fmt.Sprintf("Its enforcement is %s, so it denies nothing.", action),
				"Once `tenantgate check --cluster` reports nothing, set it to deny; `tenantgate install --enforcement deny` does so for every policy.")
		}
	}
}
