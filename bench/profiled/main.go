// Command profiled is sluice under the CPU profiler: profiled FILE ARGS...
package main

import (
	"context"
	"log"
	"os"
	"runtime/pprof"

	"github.com/sluice/sluice/internal/cli"
)

func main() {
	file, err := os.Create(os.Args[1])
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := cli.Run(context.Background(), os.Args[2:], cli.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv})
	pprof.StopCPUProfile()
	os.Exit(code)
}
