// Command image builds tenantgate's container image as an OCI layout, with no container daemon.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

func main() {
	outputDirectory := flag.String("out", filepath.Join("dist", "image"), "directory to write the OCI layout to")
	arch := flag.String("arch", runtime.GOARCH, "architecture of the nodes, as GOARCH names it")
	version := flag.String("version", "", "version that the binary reports")
	binaryPath := flag.String("binary", "", "static binary to use, such as a release archive's, instead of building one")
	flag.Parse()
	if err := buildImage(*outputDirectory, *arch, *version, *binaryPath); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func buildImage(outputDirectory, arch, version, binaryPath string) error {
	if binaryPath == "" {
		buildDirectory, err := os.MkdirTemp("", "tenantgate-image")
		if err != nil {
			return err
		}
		defer os.RemoveAll(buildDirectory)
		binaryPath = filepath.Join(buildDirectory, binaryName)
		if err := buildStaticBinary(binaryPath, arch, version); err != nil {
			return fmt.Errorf("build the binary for linux/%s: %w", arch, err)
		}
	}
	binary, err := os.ReadFile(binaryPath)
	if err != nil {
		return err
	}
	digest, err := writeImage(outputDirectory, binary, arch)
	if err != nil {
		return fmt.Errorf("write the image to %s: %w", outputDirectory, err)
	}
	fmt.Printf("%s: linux/%s, %s\n", outputDirectory, arch, digest)
	return nil
}

// buildStaticBinary uses the flags of .goreleaser.yaml. The image has no C library.
func buildStaticBinary(path, arch, version string) error {
	const module = "github.com/tenantgate/tenantgate"
	build := exec.Command("go", "build", "-trimpath", "-tags=kustomize_disable_go_plugin_support", "-o", path,
		"-ldflags=-s -w -X "+module+"/internal/cli.release="+version, module+"/cmd/tenantgate")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	build.Stderr = os.Stderr
	return build.Run()
}
