version: "2"
run:
  build-tags: [e2e, library, dist]
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    # The layers of CONTRIBUTING.md.
    depguard:
      rules:
        admission:
          files: ["**/internal/admission/**", "!$test"]
          deny:
            - {pkg: github.com/tenantgate/tenantgate/internal/pack, desc: the simulator knows no pack}
            - {pkg: github.com/tenantgate/tenantgate/internal/cluster, desc: the simulator uses no cluster}
            - {pkg: github.com/tenantgate/tenantgate/internal/command, desc: commands use the simulator}
            - {pkg: github.com/tenantgate/tenantgate/internal/suite, desc: the test runner uses the simulator}
        pack:
          files: ["**/internal/pack/*.go", "!$test"]
          deny:
            - {pkg: os$, desc: Build uses no disk}
            - {pkg: github.com/tenantgate/tenantgate/internal/fileutil, desc: Build uses no disk}
            - {pkg: github.com/tenantgate/tenantgate/internal/admission, desc: Build uses no simulator}
            - {pkg: github.com/tenantgate/tenantgate/internal/cluster, desc: Build uses no cluster}
        pack-names:
          files: ["$all", "!**/internal/packs/**", "!**/internal/testutil/**", "!$test"]
          list-mode: lax
          allow: [github.com/tenantgate/tenantgate/internal/packs/live$]
          deny:
            - {pkg: github.com/tenantgate/tenantgate/internal/packs/, desc: only internal/packs names a pack}
        report:
          files: ["**/internal/report/**", "!$test"]
          list-mode: lax
          allow: [github.com/tenantgate/tenantgate/internal/result$]
          deny:
            - {pkg: github.com/tenantgate/tenantgate/internal, desc: report imports only result}
        test-runner:
          files: ["**/policytest/**", "**/internal/suite/**", "**/internal/command/**", "!$test"]
          deny:
            - {pkg: github.com/tenantgate/tenantgate/internal/cluster, desc: offline code links no installer}
            - {pkg: github.com/tenantgate/tenantgate/internal/controller, desc: offline code links no controller}
            - {pkg: github.com/tenantgate/tenantgate/internal/packs/live, desc: offline code links no installer}
        cli:
          files: ["$all", "!**/cmd/**", "!**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/tenantgate/tenantgate/internal/cli, desc: only the binary imports cli}
        test-support:
          files: ["$all", "!**/internal/testutil/**", "!$test"]
          deny:
            - {pkg: github.com/tenantgate/tenantgate/internal/testutil, desc: test support is for tests}
        rego-evaluator:
          files: ["$all", "!**/internal/admission/regoengine/**", "!$test"]
          deny:
            - {pkg: github.com/open-policy-agent/opa/v1/topdown, desc: only regoengine evaluates Rego}
            - {pkg: github.com/open-policy-agent/opa/v1/rego, desc: only regoengine evaluates Rego}
            - {pkg: github.com/open-policy-agent/opa/v1/tester, desc: only regoengine evaluates Rego}
            - {pkg: github.com/open-policy-agent/opa/v1/cover, desc: only regoengine evaluates Rego}
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tenantgate/tenantgate]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
