// Package kubernetes tests the example manifests and the image. It is a module
// of its own, which keeps Kubernetes's libraries out of sluice's.
package kubernetes
