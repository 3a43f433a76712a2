// Package e2e holds the tests that need a real cluster. They are behind the
// build tag e2e, and test/e2e/run starts them.
package e2e
