// Package e2e runs real programs under the built product. See docs/testing.md.
package e2e
