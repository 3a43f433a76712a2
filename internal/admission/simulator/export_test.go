package simulator

// DefaultRules is exported for comparison with Gatekeeper's manifest.
var DefaultRules = defaultRules
