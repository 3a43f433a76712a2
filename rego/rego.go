// Package rego embeds the policy library's source.
package rego

import "embed"

// Source holds each pack's pack.yaml, its policies and the shared libraries.
//
//go:embed */pack.yaml */*/*.rego
var Source embed.FS
