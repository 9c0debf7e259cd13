package db_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/db"
	"github.com/sluice/sluice/engine"
)

// A program embeds the engine over a file, and its counts outlive the process.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for run := 1; run <= 3; run++ {
		store, err := db.Open(filepath.Join(dir, "limits.db"), db.Options{Limits: []engine.Limit{{
			Name:    "export.per-user",
			Kind:    "window",
			Per:     []string{"user"},
			Numbers: engine.Numbers{Cap: 2, Window: engine.Day},
		}}})
		if err != nil {
			log.Fatal(err)
		}
		decision, err := store.Engine().Take(context.Background(), engine.Request{
			Policy: "export",
			Attrs:  engine.Attrs{{Name: "user", Value: "ann"}},
			Cost:   1,
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("run %d: allowed=%t remaining=%d\n", run, decision.Allowed, decision.Remaining.N)
		if err := store.Close(); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// run 1: allowed=true remaining=1
	// run 2: allowed=true remaining=0
	// run 3: allowed=false remaining=0
}
