//go:build dist

package acceptance

import (
	"debug/elf"
	"path/filepath"
	"runtime"
	"testing"
)

func TestReleaseBinaryRunsFirstExample(t *testing.T) {
	outputDirectory, platform := t.TempDir(), runtime.GOOS+"_"+runtime.GOARCH
	mustRunCommand(t, getRepositoryRoot(t), "make", "dist", "DIST="+outputDirectory, "VERSION=v0.0.1", "PLATFORMS="+platform)
	mustRunCommand(t, outputDirectory, "shasum", "-a", "256", "-c", "checksums.txt")
	mustRunCommand(t, outputDirectory, "tar", "-xzf", "tenantgate_v0.0.1_"+platform+".tar.gz")
	mustRunCommand(t, outputDirectory, "tar", "-xzf", "tenantgate_v0.0.1_manifests.tar.gz", "templates/placement/k8snodepoolpin.yaml")

	tenantgate := filepath.Join(outputDirectory, "tenantgate")
	assertFirstExample(t, tenantgate)
	if actual := mustRunCommand(t, outputDirectory, tenantgate, "--version"); actual != "tenantgate version v0.0.1\n" {
		t.Errorf("the version is %q", actual)
	}
	if runtime.GOOS == "linux" {
		binary, err := elf.Open(tenantgate)
		if err != nil {
			t.Fatal(err)
		}
		defer binary.Close()
		if libraries, _ := binary.ImportedLibraries(); len(libraries) > 0 {
			t.Errorf("the binary is dynamically linked to %v", libraries)
		}
	}
}

// git redirects the module's URL to a clone of this checkout, so the test installs the last commit.
func TestGoInstallRunsFirstExample(t *testing.T) {
	const module = "github.com/tenantgate/tenantgate"
	binaryDirectory, origin := t.TempDir(), t.TempDir()
	mustRunCommand(t, origin, "git", "clone", "--quiet", "--bare", getRepositoryRoot(t), ".")
	commit := mustRunCommand(t, getRepositoryRoot(t), "git", "log", "-1", "--format=format:%H")
	mustRunCommand(t, origin, "git", "update-ref", "refs/heads/under-test", commit)
	mustRunCommand(t, binaryDirectory, "env", "GOBIN="+binaryDirectory, "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+origin+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"go", "install", module+"/cmd/tenantgate@"+commit)
	assertFirstExample(t, filepath.Join(binaryDirectory, "tenantgate"))
}
