# `make dist` runs this with VERSION, CHART_VERSION and PLATFORMS, and copies the archives to dist/.
version: 2
project_name: tenantgate
dist: .tools/dist
snapshot:
  version_template: "{{ .Env.VERSION }}"

before:
  hooks:
    - sh -c 'rm -rf .tools/chart && mkdir -p .tools/chart && cp -R charts/tenantgate .tools/chart && cp LICENSE .tools/chart/tenantgate'
    - helm package .tools/chart/tenantgate --destination .tools/chart --version {{ .Env.CHART_VERSION }} --app-version {{ .Env.VERSION }}

builds:
  - &build
    id: linux_amd64
    targets: [linux_amd64]
    skip: '{{ not (contains .Env.PLATFORMS "linux_amd64") }}'
    main: ./cmd/tenantgate
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    # Without this tag kustomize links Go's plugin loader, which keeps all unused code in the binary.
    tags: [kustomize_disable_go_plugin_support]
    ldflags: ["-s -w -X github.com/tenantgate/tenantgate/internal/cli.release={{ .Version }}"]
  - {<<: *build, id: linux_arm64, targets: [linux_arm64], skip: '{{ not (contains .Env.PLATFORMS "linux_arm64") }}'}
  - {<<: *build, id: darwin_amd64, targets: [darwin_amd64], skip: '{{ not (contains .Env.PLATFORMS "darwin_amd64") }}'}
  - {<<: *build, id: darwin_arm64, targets: [darwin_arm64], skip: '{{ not (contains .Env.PLATFORMS "darwin_arm64") }}'}
  - {<<: *build, id: windows_amd64, targets: [windows_amd64], skip: '{{ not (contains .Env.PLATFORMS "windows_amd64") }}'}

archives:
  - id: binaries
    name_template: "tenantgate_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE]
    format_overrides: [{goos: windows, formats: [zip]}]
  - id: manifests
    meta: true
    name_template: "tenantgate_{{ .Version }}_manifests"
    files: [LICENSE, templates, constraints, assign]

checksum:
  name_template: checksums.txt
  extra_files: [{glob: .tools/chart/*.tgz}]
