// Package ballast raises the heap size at which garbage collection starts. Startup and evaluation allocate much and retain little,
// so by default the collector would run hundreds of times, and GOGC cannot set a minimum heap size.
//
// It has no imports, so that it is initialized before other packages.
package ballast

// allocation is never accessed, so it uses no physical memory, but the collector counts it as live.
var allocation = make([]byte, 80<<20) //nolint:unused // it only needs to be reachable

// Release frees the ballast, so that only GOGC controls collection.
func Release() { allocation = nil }
