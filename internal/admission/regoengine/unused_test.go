package regoengine_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tenantgate/tenantgate/internal/admission/constraints"
	"github.com/tenantgate/tenantgate/internal/admission/regoengine"
	"github.com/tenantgate/tenantgate/internal/manifest"
)

func BenchmarkRemoveUnusedRules(b *testing.B) {
	paths, _ := filepath.Glob("../../../templates/placement/*.yaml")
	input, err := manifest.Read(paths, nil)
	if err != nil {
		b.Fatal(err)
	}
	for _, remove := range []bool{true, false} {
		b.Run(fmt.Sprint("remove=", remove), func(b *testing.B) {
			for b.Loop() {
				for _, template := range input.Objects {
					modules, _ := constraints.ListModules(template) // Compile fails without them.
					if _, err := regoengine.Compile(modules, regoengine.CompileOptions{RemoveUnusedRules: remove}); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
