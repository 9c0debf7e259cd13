// Package prefetch lets a processor wait for several cache misses at once.
package prefetch
