// Package bench measures the built product. scripts/bench.sh runs it; see docs/performance.md.
package bench
