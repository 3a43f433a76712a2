// Package acceptance tests the built binary and the public package through their external interfaces.
package acceptance
