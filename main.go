// Sluice is a rate limiter that you can watch and steer.
package main

import (
	"context"
	_ "embed"
	"os"

	"github.com/sluice/sluice/internal/cli"
)

//go:embed policies.toml
var starter []byte

// version is set by release builds.
var version string

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Process{
		Stdin:   os.Stdin,
		Stdout:  os.Stdout,
		Stderr:  os.Stderr,
		Getenv:  os.Getenv,
		Starter: starter,
		Version: version,
	}))
}
