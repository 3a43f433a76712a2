// Package bench measures whole tenantgate processes against upstream gator. See docs/performance.md.
package bench
