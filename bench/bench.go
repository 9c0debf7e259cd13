package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// stepTimeout ends a step that hangs, beyond the time that its rounds need. The longest, replay, takes about ten minutes.
const stepTimeout = 30 * time.Minute

// bench is one run. Like a test, a step gives up at its first failure, by way
// of must or check on the step's own goroutine, and is then cleaned up.
type bench struct {
	settings
	ctx    context.Context
	root   string
	built  map[string]string
	report report

	stepName string
	// syncDelay is added to each sync of the servers that the step starts.
	syncDelay time.Duration
	// sharedStores has their URLs by project, and is nil if the step's projects use files.
	sharedStores map[string]string
	cleanups     []func()
	failures     []error
	profiles     int
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func failf(format string, args ...any) { check(fmt.Errorf(format, args...)) }

func (b *bench) step(name string, run func()) {
	if b.ctx.Err() != nil {
		return
	}
	outer := b.ctx
	began := time.Now()
	ctx, cancel := context.WithTimeout(outer, stepTimeout+10*time.Duration(b.rounds)*b.duration)
	b.ctx, b.stepName = ctx, name
	defer func() {
		cause := recover()
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
		cancel()
		b.ctx, b.cleanups = outer, nil
		debug.FreeOSMemory()
		if f, ok := cause.(failure); ok {
			b.failures = append(b.failures, fmt.Errorf("%s failed: %w", name, f.error))
		} else if cause != nil {
			panic(cause)
		}
		log.Printf("%s: %s", name, time.Since(began).Round(100*time.Millisecond))
	}()
	run()
}

func (b *bench) cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

func (b *bench) tempDir() string {
	dir := must(os.MkdirTemp(b.root, ""))
	b.cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (b *bench) scaled(n int) int { return max(int(float64(n)*b.scale), 10) }

func (b *bench) wants(name string) bool { return strings.Contains(name, b.only) }

// A sample is one measurement, or the medians of several.
type sample struct {
	value float64
	p99   time.Duration
	// allocs are this process's, for each decision.
	allocs float64
}

// alternate takes a sample from each contender in each round, starting with
// another each time, and returns each one's medians.
func (b *bench) alternate(contenders ...func() sample) []sample {
	samples := make([][]sample, len(contenders))
	for round := range b.rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			check(b.ctx.Err())
			runtime.GC() // nobody pays for another's garbage
			samples[i] = append(samples[i], contenders[i]())
		}
	}
	medians := make([]sample, len(samples))
	for i, all := range samples {
		medians[i] = medianSample(all)
	}
	return medians
}

func medianSample(all []sample) sample {
	return sample{
		value:  median(all, func(s sample) float64 { return s.value }),
		p99:    median(all, func(s sample) time.Duration { return s.p99 }),
		allocs: median(all, func(s sample) float64 { return s.allocs }),
	}
}

func median[T float64 | time.Duration](samples []sample, field func(sample) T) T {
	values := make([]T, len(samples))
	for i, s := range samples {
		values[i] = field(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// percentile sorts the values, and is zero if there are none.
func percentile[T cmp.Ordered](values []T, p int) (value T) {
	slices.Sort(values)
	if len(values) > 0 {
		value = values[len(values)*p/100]
	}
	return value
}

// timed returns how long f takes, in seconds.
func timed(f func()) sample {
	began := time.Now()
	f()
	return sample{value: time.Since(began).Seconds()}
}

// profilePath names a new profile. `go tool pprof` merges those of a step's rounds.
func (b *bench) profilePath(contender string) string {
	check(os.MkdirAll(b.profileDir, 0o755))
	b.profiles++
	return must(filepath.Abs(filepath.Join(b.profileDir, fmt.Sprintf("%s-%s-%d.pprof", b.stepName, contender, b.profiles))))
}

// profileSelf profiles this process until stop is called.
func (b *bench) profileSelf() (stop func()) {
	if b.profileDir == "" {
		return func() {}
	}
	file := must(os.Create(b.profilePath("caller")))
	check(pprof.StartCPUProfile(file))
	return func() {
		pprof.StopCPUProfile()
		check(file.Close())
	}
}
